"""Character data: its Rev types, methods, readers and writers."""
