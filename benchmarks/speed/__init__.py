"""Lattice's own overhead, beside other workflow runtimes."""
