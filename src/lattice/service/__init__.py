"""The one way into the engine, for the CLI, the servers, `Runtime`, planning and tuning.

An interface parses what its user gave, calls a part of `Service`, and words the result. It never
holds the engine or the journal, so a rule that is added here holds for every interface.
"""

from lattice.runtime.actions.caps import NO_CAPS, Caps
from lattice.runtime.actions.known_answers import KnownAnswers
from lattice.runtime.actions.starting import ChosenId, FromFile, RunRequest
from lattice.runtime.driving.driver import POLL_SECONDS, facts_of
from lattice.runtime.driving.streaming import BUFFER, TokenHub, TokenStream
from lattice.runtime.memory.scoped import ScopedMemory
from lattice.runtime.reading.runs import INVALID_INPUT, Run
from lattice.runtime.setup.bindings import MODEL_CLASSES, Agents, Bindings, Models, Tools
from lattice.runtime.setup.checking import Checked, Runnable, restart_advice
from lattice.runtime.setup.snapshot import Snapshot, UnlistedTool
from lattice.service.core import Service
from lattice.service.runs import DryRun

__all__ = [
    "BUFFER",
    "INVALID_INPUT",
    "MODEL_CLASSES",
    "NO_CAPS",
    "POLL_SECONDS",
    "Agents",
    "Bindings",
    "Caps",
    "Checked",
    "ChosenId",
    "DryRun",
    "FromFile",
    "KnownAnswers",
    "Models",
    "Run",
    "RunRequest",
    "Runnable",
    "ScopedMemory",
    "Service",
    "Snapshot",
    "TokenHub",
    "TokenStream",
    "Tools",
    "UnlistedTool",
    "facts_of",
    "restart_advice",
]
