"""Kernels: plain annotated functions that run as Python in the interpreter and compiled in a chain."""
