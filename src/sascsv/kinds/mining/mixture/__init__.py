"""`mixture`: its settings, its computation and its figure."""
