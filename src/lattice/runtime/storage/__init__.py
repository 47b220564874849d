"""Which journal, cluster and memory stores a process uses, and how they are opened."""
