"""Phase 2: resolves the names in expressions and infers their types.

Guarantee: an expression reads only its node's ancestors, and any value that it gives fits its type.
"""
