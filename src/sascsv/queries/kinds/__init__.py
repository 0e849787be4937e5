"""The kinds of query. Each module names its model `KIND`, and is imported only when it is used."""

_PLAIN = [
    "exact",
    "filter",
    "first",
    "search",
    "split",
    "sql",
    "substring",
    "summary",
    "transpose",
    "unique",
]
_MINING = ["associations", "correlate", "density", "mixture", "profile"]
_PLACES = (
    {kind: f"kinds.{kind}" for kind in _PLAIN}
    | {"except": "kinds.pairs.except_", "join": "kinds.pairs.join"}
    | {kind: f"kinds.{kind}.query" for kind in ("spark", "stream")}
    | {kind: f"cohorts.{kind}" for kind in ("describe", "episodes", "tag")}
    | {"measure": "cohorts.measure.query"}
    | {kind: f"mining.{kind}.query" for kind in _MINING}
)
MODULES = {kind: f"sascsv.queries.{_PLACES[kind]}" for kind in sorted(_PLACES)}
