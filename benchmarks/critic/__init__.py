"""The default critic on a real model."""
