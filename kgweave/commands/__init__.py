"""One module per public function, which validates the arguments and calls the stages."""
