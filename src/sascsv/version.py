from functools import cache

VERSION = "0.3.0"


@cache
def library_versions() -> dict[str, str]:
    """Returns the versions of all the software that can affect a value."""
    import platform
    from importlib.metadata import version

    names = ("duckdb", "numpy", "pyarrow", "pyreadstat", "scipy", "snakemake", "zstandard")
    found = {"sascsv": VERSION, "python": platform.python_version()}
    return found | {name: version(name) for name in names}
