from functools import cache

VERSION = "0.2.0"


@cache
def library_versions() -> dict[str, str]:
    """Of all that has a say in a value."""
    import platform
    from importlib.metadata import version

    names = ("duckdb", "numpy", "pyarrow", "pyreadstat", "scipy", "snakemake", "zstandard")
    found = {"sascsv": VERSION, "python": platform.python_version()}
    return found | {name: version(name) for name in names}
