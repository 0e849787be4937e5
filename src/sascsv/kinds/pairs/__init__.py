"""`join` and `except`, which pair one table's rows with another's."""
