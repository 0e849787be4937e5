"""The declarative part of a SAS program. It is only read, and nothing in it is executed."""
