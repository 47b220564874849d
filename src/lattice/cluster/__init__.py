"""Temporal, which supplies queues, take-over, timers and signals.

It learns only ids, statuses, counts and error codes. All else stays in the journal.
"""
