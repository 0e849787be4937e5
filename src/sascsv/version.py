VERSION = "0.1.0"

# Raise a format's number, from 1, when the same input and options would give other values. Studies
# then redo what was read from it, or written as it. A query kind has its own `version`.
READER_VERSIONS: dict[str, int] = {}
WRITER_VERSIONS: dict[str, int] = {}
