"""A study's tables, code lists and queries, and their steps."""
