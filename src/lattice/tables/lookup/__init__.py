"""The `table` tool: finds a row of a file by its identifiers and names, or says it is unsure."""
