"""Format catalogs in each of the three layouts, written with plain loops."""

import struct

LAYOUTS = ["windows32", "windows64", "linux"]
PAGE = 4096


def catalog(formats, layout="linux", order="little", encoding="utf-8", page_size=PAGE):
    """Each format is a list of (range, label).

    A range is "other", a key, or (start, end) with None for LOW and HIGH and perhaps a third item,
    such as "<-" or "-<". A label in a list names a nested format, and None makes a picture.
    """
    which = LAYOUTS.index(layout)
    word, shift = (4, 4, 8)[which], (0, 4, 4)[which]

    def filled(size, *fields):
        out = bytearray(b"\xa5" * size)  # old memory
        for at, value, *width in fields:
            if isinstance(value, int):
                value = value.to_bytes(width[0] if width else word, order)
            at = at[which] if isinstance(at, tuple) else at
            out[at : at + len(value)] = value
        return out

    def record(kind, size, *fields):
        return filled(size, (0, kind, 2), (2, size - 6, 2), *fields)

    def key(value, is_text):
        if is_text:
            return (value or "").encode(encoding).ljust(16)
        if isinstance(value, str):
            return b"\0\0" + value[-1].encode() + b"\xff" * 5
        bits = int.from_bytes(struct.pack(">d", value or 0))
        return (bits ^ (2**64 - 1 if bits >> 63 else 2**63)).to_bytes(8)

    def records_of(name, pairs):
        is_text, at = name.startswith("$"), 14 + 2 * shift
        labels = list({repr(label): label for _, label in pairs}.values())
        ranges = []
        for span, label in (pair for pair in pairs if pair[0] != "other"):
            start, end, dash = (*span, "-")[:3] if isinstance(span, tuple) else (span, span, "-")
            bits = (
                (start is None) + 2 * (end is None) + 4 * (dash[0] == "<") + 8 * (dash[-1] == "<")
            )
            keys = key(start, is_text) + key(end, is_text)
            kind = bytes([11 if is_text else 1, bits])
            ranges.append(
                record(4, at + 32, (6, kind), (10 + shift, labels.index(label)), (at, keys))
            )
        texts = []
        for label in labels:
            if isinstance(label, list):
                texts.append(record(5, 48, (6, b"\x09"), (16, label[0].encode().ljust(32))))
            else:
                text = (label or "").encode(encoding)
                texts.append(record(5, 11 + len(text), (6, b"\x06"), (8, len(text), 2), (10, text)))
        other = [labels.index(label) + 1 for span, label in pairs if span == "other"]
        fuzz = int.from_bytes(struct.pack(">d", 0 if is_text else 1e-12))
        header = record(
            3,
            (106, 126, 158)[which],
            ((26, 30, 30), 3 if None in labels else 11 if is_text else 1, 2),
            ((38, 42, 46), len(ranges)),
            ((42, 46, 54), len(labels)),
            ((46, 54, 62), fuzz, 8),
            ((62, 70, 78), sum(other)),
            ((94, 110, 134), 0, 2),
        )
        return [header, *ranges, *texts]

    entries, pages = [], []
    for number, (name, pairs) in enumerate(formats.items(), 1):
        records, first = records_of(name, pairs), len(pages) + 3
        kind = b"FORMATC " if name.startswith("$") else b"FORMAT  "
        place = first.to_bytes(word, order) + (40).to_bytes(2, order)
        title = name.lstrip("$").encode().ljust(32, b"\0")
        entries.append((page_size - number * (48 + word), kind + title + place))
        data, room = b"".join(records), page_size - 200
        for start in range(0, len(data), room):
            page, part = len(pages) + 3, data[start : start + room]
            descriptor = (40, b"XLSR"), (40 + word, first), (40 + 2 * word, 128, 2)
            block = [(128, page + 1 if start + room < len(data) else 0), (128 + word, 128, 2)]
            block += [(130 + word, len(part), 2), (128 + 2 * word, page), (128 + 3 * word, 128, 2)]
            count = ((72, 76, 88), len(records))
            pages.append(filled(page_size, *descriptor, count, *block, (128 + 4 * word, part)))
    root = filled(page_size, (4 * word + 4, len(entries), 2), (4 * word + 8, 0, 2), *entries)
    header = filled(
        512,
        (
            32,
            bytes(
                [0x33 if word == 8 else 0x22, 0, 0, 0x33 if shift else 0x22, 0, order == "little"]
            ),
        ),
        (156, b"CATALOG "),
        (196 + shift, 512, 4),
        (200 + shift, page_size, 4),
        (204 + shift, len(pages) + 2),
    )
    return b"".join([header, root, filled(page_size, ((332, 332, 392), len(entries))), *pages])
