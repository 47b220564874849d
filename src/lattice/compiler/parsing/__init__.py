"""Phase 1: YAML, JSON or Python values to a syntax tree.

Guarantee: every value keeps its location, and every field has the shape that the grammar gives it.
"""
