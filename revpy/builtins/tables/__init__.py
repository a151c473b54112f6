"""Tables, taxon lists and traces in files."""
