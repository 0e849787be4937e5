"""The kinds of query. Each module names its model `KIND`, and is imported only when it is used."""

_PLACES = (
    {kind: kind for kind in ("filter", "first", "split", "sql", "summary", "transpose", "unique")}
    | {kind: f"codes.{kind}" for kind in ("exact", "search", "substring", "tag")}
    | {"except": "pairs.except_", "join": "pairs.join"}
    | {kind: f"{kind}.query" for kind in ("spark", "stream")}
    | {kind: f"cohorts.{kind}" for kind in ("episodes", "rates")}
    | {kind: f"cohorts.{kind}.query" for kind in ("describe", "match", "measure")}
    | {
        kind: f"mining.{kind}.query"
        for kind in ("associations", "correlate", "density", "mixture", "profile")
    }
)
MODULES = {kind: f"sascsv.kinds.{_PLACES[kind]}" for kind in sorted(_PLACES)}
