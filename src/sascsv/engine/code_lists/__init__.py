"""Code lists, and the values that they match."""
