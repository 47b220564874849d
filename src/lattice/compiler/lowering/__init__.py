"""Phase 3: typed nodes, edges and policies to LIR graphs."""
