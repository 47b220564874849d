"""Reads the journal: a run's status, history, steps and costs. Nothing here changes a run."""
