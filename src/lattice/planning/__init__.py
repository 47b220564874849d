"""Turns a task into a plan, and a plan into an ordinary workflow, which is proved and run."""
