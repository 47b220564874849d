"""Reads mail. MIME and Outlook's format are each parsed into a `Mail`, which becomes a document."""
