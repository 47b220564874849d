"""Phase 3: typed nodes, edges and policies to LIR graphs.

Guarantee: a graph is built only if there are no errors, and it meets `precompiled.invariants`.
"""
