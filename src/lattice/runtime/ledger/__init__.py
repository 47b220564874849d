"""Decides which calls are the same call, and keeps a run from making one that was made before."""
