"""Runs a query in DuckDB, and saves its result."""
