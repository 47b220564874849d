"""What the interpreter, the drivers and the adapters promise each other."""
