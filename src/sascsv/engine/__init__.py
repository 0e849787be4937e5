"""What a kind builds on: DuckDB, tables, users' SQL, code lists and the context of a run."""
