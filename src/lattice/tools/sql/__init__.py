"""The `sql` tool: one statement with bound parameters, run through SQLAlchemy."""
