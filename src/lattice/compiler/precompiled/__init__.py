"""Loads a program that `lattice compile` printed, and checks its invariants again."""
