"""Plain records to exchange formats and to text."""
