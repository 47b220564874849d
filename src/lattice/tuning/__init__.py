"""Measuring a workflow on labelled rows, and improving it: `eval`, `tune` and `learn`."""
