HEADS_VERSION = 6
"""Raise this when a head's answers, confidence or stored form change. Cached heads are then
fitted again, and tuning that was measured on the old ones is stale."""
