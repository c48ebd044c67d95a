"""Import PyKEEN safely, and train its stock models in its own loop."""
