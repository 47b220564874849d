"""`ScopedMemory`, its settings, and the tools through which a workflow uses it."""
