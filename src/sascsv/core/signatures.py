"""The first bytes of a SAS7BDAT file, which both its reader and the overwrite guard look for."""

MAGIC = bytes(12) + bytes.fromhex("c2ea8160 b31411cf bd920800 09c7318c 181f1011")
