"""The mv* builtins, by family."""
