"""The interpreter: synchronous, deterministic, and free of I/O."""
