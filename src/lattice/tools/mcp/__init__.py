"""The tools of an MCP server. Importing `client` loads the SDK."""
