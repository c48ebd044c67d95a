"""Read links: from RDF, SSSOM, Alignment files, tables and Python pairs."""
