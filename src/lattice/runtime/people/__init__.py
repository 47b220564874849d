"""Requests to people: the mailbox, review sheets, and the words that a reviewer reads."""
