"""Adapters for language models. Each meets `lattice.contracts.models.Model`."""
