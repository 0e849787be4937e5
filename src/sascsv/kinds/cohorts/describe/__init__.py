"""`describe`: Table 1."""
