"""Find the duplicates within one source."""
