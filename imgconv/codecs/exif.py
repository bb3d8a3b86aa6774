"""One tag of the small TIFF structure that EXIF and MPO blocks are."""

import struct
from typing import NamedTuple


class Tag(NamedTuple):
    order: str
    kind: int
    length: int
    field: bytes
    """The four bytes that hold a short value, or the offset of a long one."""

    def number(self, code: str) -> int:
        return int(struct.unpack_from(self.order + code, self.field)[0])


def find_tag(block: bytes, wanted: int) -> Tag | None:
    """A tag of the first directory. As in viewers, a block that is cut short counts as having none."""
    order = "<" if block[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", block, 4)
        (count,) = struct.unpack_from(order + "H", block, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind, length, field = struct.unpack_from(order + "HHI4s", block, entry)
            if tag == wanted:
                return Tag(order, kind, length, field)
    except struct.error:
        pass
    return None
