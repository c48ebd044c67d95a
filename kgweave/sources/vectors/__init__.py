"""Read embedding vectors with their keys from files. Nothing is ever unpickled."""
