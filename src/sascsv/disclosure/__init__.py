"""Disclosure control: all that `suppress_below` does. docs/disclosure.md states the promise.

    bands    the three functions that round every published figure
    cells    the exact facts about each group that those functions need, computed in DuckDB
    banded   the default policy, which builds each measure from the three functions
    exact    the policy that keeps figures exact, and protects each table on its own
    mining   correlations, bandwidths and pairs of codes, from rounded figures

`core/ranges.py` rounds the counts in tables of hits, in the report and on the terminal.
A kind asks an `Aggregator` for its figures, and derives everything else from what it gets.
"""
