"""The types and protocols between the interpreter, the drivers and the adapters."""
