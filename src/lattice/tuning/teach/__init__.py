"""`teach`: chooses the rows that are worth a person's answer, and keeps the answers."""
