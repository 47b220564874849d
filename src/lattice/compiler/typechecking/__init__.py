"""Phase 2: resolves the names in expressions and infers their types."""
