"""Builds the origin of a run that is fed from a file."""

from collections.abc import Mapping

from lattice.contracts.ledger import Origin
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text, digest
from lattice.runtime.ledger.canonical import canonical_value
from lattice.runtime.ledger.documents import older_documents
from lattice.runtime.ledger.fingerprints import fingerprint
from lattice.runtime.ledger.matching import CallLedger


def needs_origin(program: Program) -> bool:
    """Tell whether a program's runs can repeat anything: a call, or a key."""
    calls = (*program.tools.values(), *program.agents.values())
    return program.key is not None or any(each.effect != "read" for each in calls)


def origin_of_row(
    ledger: CallLedger, run_id: str, cells: Mapping[str, Json], content_hash: str | None = None
) -> Origin:
    """Return the origin of a row that is a source by itself. Only a document has a hash."""
    if content_hash is None:
        contents = [digest(["cells", canonical_value(dict(cells))])] if cells else []
        return Origin(run_id, run_id, True, contents, columns=digest(sorted(cells))[:16])
    older = older_documents(ledger, as_text(cells.get("name")), as_text(cells.get("text")))
    # Copies of one document are one item, so they do not each count as equal rows do.
    hashes = content_hash.split()
    item = fingerprint(ledger.salts.of_runs()[0], hashes[-1]).hex()
    return Origin(run_id, item, True, [*hashes, *older], is_document=True)
