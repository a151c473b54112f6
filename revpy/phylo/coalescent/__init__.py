"""The mathematics of coalescents."""
