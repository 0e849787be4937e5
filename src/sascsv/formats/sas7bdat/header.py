"""The file header, and plain words for files that are not SAS datasets."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sascsv.core.errors import FETCH_AGAIN, SasCsvError, damaged
from sascsv.core.signatures import MAGIC

PASSWORD_KEY = b"LNoe"
HEADER_BYTES = 344
MAX_PAGE_SIZE = 64 * 2**20
EPOCH = datetime(1960, 1, 1)
_TOO_SHORT = "a piece of its metadata is too short"
_OTHER_MEMBERS = {
    "CATALOG": "a format catalog, which has no rows. Pass it with --catalog beside its dataset.",
    "INDEX": "an index. Convert the dataset of the same name, which is complete without it.",
    "VIEW": "a view, a stored query that only SAS can run. Ask for it as a dataset.",
}
_OTHER_FILES = {
    b"**COMPRESSED**": "a CPORT file, which only SAS can open. Ask for SAS7BDAT or XPT.",
    b"\x1f\x8b": "compressed with gzip. Add .gz to its name.",
    b"PK": "a zip archive. Give it the extension .zip.",
    b"BZh": "compressed with bzip2. Add .bz2 to its name.",
    b"\xfd7z": "compressed with xz. Decompress it first.",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`.",
}


@dataclass(frozen=True)
class Header:
    word: int
    byte_order: Literal["little", "big"]
    encoding_code: int
    name: bytes
    created: str
    modified: str
    release: str
    release_offset: int
    size: int
    page_size: int
    page_count: int
    page_count_offset: int
    page_mask: int

    def integer(self, data: bytes | bytearray, offset: int, size: int = 0) -> int:
        """Reads an unsigned integer, one word long unless `size` says otherwise."""
        end = offset + (size or self.word)
        if offset < 0 or end > len(data):
            raise damaged(_TOO_SHORT)
        return int.from_bytes(data[offset:end], self.byte_order)

    def shorts(self, data: bytes, offset: int, count: int) -> tuple[int, ...]:
        """Reads several unsigned integers of two bytes each."""
        if offset < 0 or offset + 2 * count > len(data):
            raise damaged(_TOO_SHORT)
        return struct.unpack_from(
            ("<" if self.byte_order == "little" else ">") + "H" * count, data, offset
        )

    @property
    def file_size(self) -> int:
        return self.page_offset(self.page_count + 1)

    def page_offset(self, number: int) -> int:
        return self.size + (number - 1) * self.page_size


def parse_header(data: bytes, file_size: int | None) -> Header:
    _refuse_other_files(data)
    word = 8 if data[32] == 0x33 else 4
    aligned = 4 if data[35] == 0x33 else 0
    shift = aligned + word - 4
    if data[37] > 1:
        raise damaged("its header has an unknown byte order")
    order = "<" if data[37] else ">"
    _refuse_protected(data[288 + shift : 304 + shift])

    created, modified = struct.unpack_from(order + "dd", data, 164 + aligned)
    sizes = order + ("IIQ" if word == 8 else "III")
    size, page_size, page_count = struct.unpack_from(sizes, data, 196 + aligned)
    if not HEADER_BYTES <= size <= MAX_PAGE_SIZE or page_size < 512 or page_count == 0:
        raise damaged("its header gives impossible sizes")
    if page_size > MAX_PAGE_SIZE:
        raise SasCsvError(
            f"its header claims pages of {page_size:,} bytes, and the limit is {MAX_PAGE_SIZE:,}. "
            f"It is probably damaged. {FETCH_AGAIN}"
        )
    expected = size + page_count * page_size
    if file_size is not None and file_size < expected:
        raise SasCsvError(
            f"the file is cut off: it has {file_size:,} bytes, "
            f"and its header promises {expected:,}. {FETCH_AGAIN}"
        )
    return Header(
        word=word,
        byte_order="little" if data[37] else "big",
        encoding_code=data[70],
        name=data[92:156].rstrip(b" \0"),
        created=_moment(created),
        modified=_moment(modified),
        release=data[216 + shift : 224 + shift].rstrip(b" \0").decode("latin_1"),
        release_offset=216 + shift,
        size=size,
        page_size=page_size,
        page_count=page_count,
        page_count_offset=204 + aligned,
        page_mask=struct.unpack_from(order + "I", data, 320 + shift)[0],
    )


def _refuse_other_files(data: bytes) -> None:
    if not data:
        raise SasCsvError(f"the file is empty. {FETCH_AGAIN}")
    for start, kind in _OTHER_FILES.items():
        if data.startswith(start):
            raise SasCsvError(f"this is not a SAS7BDAT file: it is {kind}")
    member = data[156:164].decode("latin_1").strip(" \0")
    if data[84:92] == b"SAS FILE" and member and not member.startswith("DATA"):
        kind = _OTHER_MEMBERS.get(member, f"a SAS file of type {member!r}, which only SAS reads.")
        raise SasCsvError(f"this is not a dataset: it is {kind}")
    if not (MAGIC.startswith(data[:32]) or data[:32] == bytes(28) + MAGIC[28:]):
        raise SasCsvError(
            "this is not a SAS7BDAT file. It may be damaged, encrypted, or in another format "
            "(SAS 6, SPD Engine, SASHDAT). Ask for an unencrypted SAS7BDAT or XPT file."
        )
    if len(data) < HEADER_BYTES:
        raise SasCsvError(f"the file is cut off inside its header. {FETCH_AGAIN}")


def no_password(salt: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(salt, PASSWORD_KEY, strict=True))


def _refuse_protected(words: bytes) -> None:
    if any(words) and words[4:8] != no_password(words[:4]):
        raise SasCsvError(
            "the file is protected by a password, and may be encrypted. "
            "Ask for a copy saved without one."
        )


def _moment(seconds: float) -> str:
    return (EPOCH + timedelta(seconds=int(seconds))).isoformat(" ") if 0 < seconds < 1e11 else ""
