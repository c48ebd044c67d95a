"""Map several embedding spaces into one, with FedCoder or one of its baselines."""
