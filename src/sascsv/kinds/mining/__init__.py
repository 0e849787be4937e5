"""The kinds that mine data. Only a running job imports Matplotlib and SciPy."""
