"""The `imap` trigger, which takes new mail from a mailbox and never changes it."""
