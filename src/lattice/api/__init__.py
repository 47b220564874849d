"""`Runtime`, the Python interface to everything that the commands do."""

from lattice.api.arguments import FilePath, id_of
from lattice.api.runtime import Runtime, service_of

__all__ = ["FilePath", "Runtime", "id_of", "service_of"]
