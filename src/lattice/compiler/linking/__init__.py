"""Phase 4: runs the other phases, then resolves policies and tuning.

Guarantee: the program is self-contained, so running it reads no other workflow or examples file.
"""
