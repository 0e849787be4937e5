"""Datasets in which each group has a given size."""


def add(study, names, sizes):
    """A person for each row, and for each tuple of values as many rows as its size."""
    rows = [values for values, size in sizes.items() for _ in range(size)]
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    study.add("a", {"ID": [*range(len(rows))]} | columns)
