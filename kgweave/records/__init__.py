"""Plain typed data that several layers share."""
