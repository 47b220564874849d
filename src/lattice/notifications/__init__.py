"""Sends a message to a mailbox or a chat service, through Apprise."""
