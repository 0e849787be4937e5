"""The work behind `sascsv init`, `check`, `sql` and `diff`, and `sascsv.table`."""
