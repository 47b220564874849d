"""Small helpers that several adapters share. None knows about workflows."""
