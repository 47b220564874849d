"""`lattice tune`: chooses each node's rungs and thresholds, and guarantees an error."""
