"""The mail tool, which writes a mail and hands it to an SMTP server."""
