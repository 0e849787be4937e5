"""`density`: its settings, its computation and its figure."""
