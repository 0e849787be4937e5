"""The work behind `sascsv init`, `check` and `sql`."""
