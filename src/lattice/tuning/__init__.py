"""`eval`, `tune`, `learn` and `teach`, a subpackage each.

The modules here are what they share: reading labelled rows, tracing an output's fields to the
nodes that give them, and running rows as trials.
"""
