"""What `info` and the record say of a SAS7BDAT file, whichever reader has it open."""

from __future__ import annotations

from sascsv.formats.sas7bdat.metadata import Metadata
from sascsv.formats.source.base import Source


def describe(source: Source, metadata: Metadata) -> None:
    header, codec = metadata.header, metadata.codec
    source.label, source.total_rows = metadata.label, metadata.rows
    source.encoding = codec.python_name
    source.unusual_file = metadata.unusual
    source.details = {
        "name": metadata.name,
        "proof": "the rows found equal the header's count",
        "encoding": codec.name,
        "encoding_assumed": codec.assumed,
        "compression": metadata.compression,
        "bits": 8 * header.word,
        "byte_order": header.byte_order,
        "sas_release": header.release,
        "created": header.created,
        "modified": header.modified,
        "pages": header.page_count,
        "page_size": header.page_size,
        "deleted_rows": metadata.deleted_rows,
    }
