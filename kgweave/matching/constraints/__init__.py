"""What the inputs state or rule out, whatever the evidence."""
