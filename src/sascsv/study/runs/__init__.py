"""Running a step: one run at a time, and a log for each attempt."""
