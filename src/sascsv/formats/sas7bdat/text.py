"""SAS's encodings, and what becomes of bytes that are not valid in them."""

from __future__ import annotations

import codecs
from array import array
from dataclasses import dataclass, replace
from functools import cache

from sascsv.core.errors import SasCsvError

_CODECS = {
    20: "utf_8", 28: "ascii", 29: "latin_1", 30: "iso8859_2", 31: "iso8859_3", 32: "iso8859_4",
    33: "iso8859_5", 34: "iso8859_6", 35: "iso8859_7", 36: "iso8859_8", 37: "iso8859_9",
    38: "iso8859_10", 39: "iso8859_11", 40: "iso8859_15", 227: "iso8859_14", 242: "iso8859_13",
    41: "cp437", 42: "cp850", 43: "cp852", 44: "cp857", 45: "cp858", 46: "cp862", 47: "cp864",
    48: "cp865", 49: "cp866", 50: "cp869", 51: "cp874", 55: "cp720", 56: "cp737", 57: "cp775",
    58: "cp860", 59: "cp863", 60: "cp1250", 61: "cp1251", 62: "cp1252", 63: "cp1253", 64: "cp1254",
    65: "cp1255", 66: "cp1256", 67: "cp1257", 68: "cp1258", 69: "mac_roman", 70: "mac_arabic",
    72: "mac_greek", 75: "mac_turkish", 163: "mac_iceland", 245: "mac_croatian",
    246: "mac_cyrillic", 247: "mac_romanian", 118: "cp950", 123: "big5", 125: "gb18030", 126: "gbk",
    205: "gb18030", 134: "euc_jp", 136: "cp932", 138: "cp932", 167: "iso2022_jp",
    248: "shift_jisx0213", 140: "euc_kr", 141: "cp949", 142: "cp949", 168: "iso2022_kr",
}  # fmt: skip
_WITHOUT_CODEC = {
    52: "CP921", 53: "CP922", 54: "CP1129", 71: "Mac Hebrew", 73: "Mac Thai", 76: "Mac Ukrainian",
    119: "EUC-TW", 128: "IBM-1381", 137: "IBM-942", 169: "ISO-2022-CN", 172: "ISO-2022-CN-EXT",
}  # fmt: skip
_UTF_8, _UNSTATED = 20, {0, 204}

# Windows gives cp1252's five unassigned bytes the control character of the same number.
_WINDOWS_1252 = "".join(
    bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)
)


class InvalidText(Exception):
    """A decoding error, whose message is meant to follow the name of the text's location."""


@dataclass(frozen=True)
class Codec:
    name: str  # for people
    python_name: str
    assumed: bool = False
    replace_invalid: bool = False
    # Where UTF-8 is only a guess, half a character is more likely a whole one of another encoding.
    allows_cuts: bool = True

    @classmethod
    def assumed_utf_8(cls, override: str | None, replace_invalid: bool) -> Codec:
        codec = cls.for_file(_UTF_8, override, replace_invalid)
        return codec if override else replace(codec, assumed=True, allows_cuts=False)

    @classmethod
    def for_file(cls, code: int, override: str | None, replace_invalid: bool) -> Codec:
        if override or code in _CODECS or code in _UNSTATED:
            name = checked_encoding(override or _CODECS.get(code, "cp1252"))
            if " ".encode(name) != b" " and name != "mac-arabic":
                raise SasCsvError(f"SAS does not store text as {name}. Choose another encoding.")
            return cls(name, name, not override and code in _UNSTATED, replace_invalid)
        # ISO 2022 hides its characters in ASCII bytes; this codec stops at the escape before them.
        stand_in = "iso2022_kr" if code in (169, 172) else "ascii"
        name = _WITHOUT_CODEC.get(code, f"SAS encoding {code}")
        return cls(f"{name} (no codec: ASCII only)", stand_in, False, replace_invalid)

    def decode(self, raw: bytes, may_be_cut: bool) -> tuple[str, str | None]:
        """Returns the decoded text, and the name of what was unusual about it, if anything."""
        try:
            return self._decode(raw, "strict"), None
        except UnicodeDecodeError:
            pass
        if may_be_cut and self.allows_cuts:
            # SAS cuts at a byte count. An incremental decoder holds back half a character.
            try:
                start = codecs.getincrementaldecoder(self.python_name)().decode(raw)
                return start + "\ufffd", "cut_characters"
            except UnicodeError:
                pass
        if self.replace_invalid:
            return self.decode_leniently(raw), "replaced_text"
        raise InvalidText(
            f"is not valid {self.name}. Name the true encoding, as in --encoding cp1252, or "
            "accept U+FFFD with --invalid-text replace (in a config: encoding, invalid_text)."
        )

    def decode_leniently(self, raw: bytes) -> str:
        return self._decode(raw, "replace")

    def _decode(self, raw: bytes, errors: str) -> str:
        if self.python_name == "cp1252":
            return raw.decode("latin_1").translate(_WINDOWS_1252)
        return raw.decode(self.python_name, errors)

    @cache  # noqa: B019 (there are only a few codecs)
    def kernel_table(self) -> tuple[bytes, bool]:
        """Returns TextDecoder's table of one- and two-byte characters.

        The second value tells whether ASCII bytes decode to themselves.
        """
        if self.python_name == "utf-8":
            return b"", True
        table = array("I", bytes(4 * 65536))
        for lead in range(256):
            table[lead] = self._entry(bytes([lead]))
            if lead >= 0x80 and not table[lead] and self._starts_a_character(lead):
                for trail in range(0x30, 256):
                    table[lead << 8 | trail] = self._entry(bytes([lead, trail]))
        return table.tobytes(), all(table[byte] == 1 << 24 | byte for byte in range(128))

    def _starts_a_character(self, lead: int) -> bool:
        return not codecs.getincrementaldecoder(self.python_name)("replace").decode(bytes([lead]))

    def _entry(self, raw: bytes) -> int:
        try:
            utf8 = self._decode(raw, "strict").encode()
        except UnicodeError:
            return 0
        return int.from_bytes(utf8, "little") | len(utf8) << 24 if len(utf8) <= 3 else 0


def checked_encoding(name: str) -> str:
    """Returns Python's canonical name for a text encoding, or raises if it is unknown."""
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise SasCsvError(
            f"there is no encoding {name!r}. Use one of Python's names, such as utf-8, cp1252 "
            "(SAS's wlatin1) or latin-1."
        ) from None
