"""Offers workflows to other programs. Each module loads its own protocol's library."""
