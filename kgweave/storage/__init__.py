"""The result directory: its schema, manifest, locking, and the files of each command."""
