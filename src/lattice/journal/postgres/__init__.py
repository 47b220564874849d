"""The journal in PostgreSQL, which any number of machines may share."""
