"""Phase 1: YAML, JSON or Python values to a syntax tree, with a location on every value."""
