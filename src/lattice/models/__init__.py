"""Language models. The names here are public: they are all that a model of your own needs."""

from lattice.contracts.models import (
    Message,
    Model,
    ModelError,
    ModelProfile,
    ModelReply,
    ModelRequest,
)

__all__ = ["Message", "Model", "ModelError", "ModelProfile", "ModelReply", "ModelRequest"]
