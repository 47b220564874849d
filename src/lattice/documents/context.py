"""The context that a reader is given besides the bytes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lattice.documents.document import Document
from lattice.documents.limits import MAX_DEPTH, Allowance
from lattice.lir.errors import ConfigError, FileError


@dataclass(frozen=True, slots=True)
class ReadContext:
    """One document that is being read: its name, its limits, and a way to read its attachments."""

    name: str
    reader: Callable[[bytes, "ReadContext"], Document]
    """Reads a document of any kind, and raises FileError if it cannot."""
    encoding: str | None = None
    """Of a plain text file, if the user named one."""
    allowance: Allowance = field(default_factory=Allowance)
    depth: int = 0
    reads_attachments: bool = True

    def read(self, data: bytes) -> Document:
        """Return the document, with an `error` in place of its text if it cannot be read."""
        try:
            if self.depth > MAX_DEPTH:
                raise FileError(
                    f"it is attached more than {MAX_DEPTH} levels deep", fix="save it as a file"
                )
            document = self.reader(data, self)
            self.allowance.characters.take(len(document.text))
        except (FileError, ConfigError) as error:  # A missing extra fails only what needs it.
            return Document(self.name, error=f"{error.message}; {error.fix}")
        except Exception as error:  # A damaged file can make a format's parser raise anything.
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            return Document(self.name, error=f"the file is damaged ({cause}); export it again")
        return document

    def attachment(self, name: str, data: bytes, encoding: str | None = None) -> Document:
        """Read a file inside this document. Raises FileError only if there are too many."""
        if not self.reads_attachments:
            return Document(name)
        self.allowance.attachments.take()
        return replace(self, name=name, encoding=encoding, depth=self.depth + 1).read(data)
