"""The journal's stores: SQLite, PostgreSQL, and the SQL tables that both share."""
