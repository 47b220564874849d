"""Lattice makes small, cheap language models dependable."""
