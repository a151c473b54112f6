"""The dn* builtins, by family."""
