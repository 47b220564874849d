"""Stores for memory, and the form of what they hold."""
