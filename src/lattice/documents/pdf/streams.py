"""Refuses a stream that would unpack to a huge size. PDFium has no such limit of its own."""

import re
import zlib
from contextlib import suppress

from lattice.documents.limits import MB, Quota

_DEFLATED = re.compile(rb"(?<!end)stream\r?\n?(?=[\x08\x18\x28\x38\x48\x58\x68\x78])")
_BEST_RATIO = 1032
"""Deflate cannot pack more tightly, so a short stream needs no trial."""
_PACKED_AT_A_TIME = MB // 128


def check_streams(data: bytes, unpacked_bytes: Quota) -> None:
    """Raise FileError if any one stream unpacks to more than is left."""
    end = 0
    while (found := _DEFLATED.search(data, end)) and (
        end := data.find(b"endstream", found.end())
    ) > 0:
        if (end - found.end()) * _BEST_RATIO <= unpacked_bytes.left:
            continue
        size, unpacker = 0, zlib.decompressobj()
        with suppress(zlib.error):  # It is packed in another way, or encrypted.
            for at in range(found.end(), end, _PACKED_AT_A_TIME):
                size += len(unpacker.decompress(data[at : at + _PACKED_AT_A_TIME]))
                unpacked_bytes.check(size)
                if unpacker.eof:
                    break
