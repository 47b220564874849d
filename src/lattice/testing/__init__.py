"""Helpers for testing workflows with no model, key or network."""

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.testing.scripted import ScriptedModel

__all__ = ["ModelError", "ModelReply", "ModelRequest", "ScriptedModel"]
