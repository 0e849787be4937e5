# A query's inputs are its tables, code lists and SQL files. Its result is a CSV file.

_QUERY = _study.path("queries/{query}")
_TYPED = _study.path(".work/results/{query}.parquet")  # the copy that later queries read
_RESULT = {
    "csv": [f"{_QUERY}.csv", f"{_QUERY}.csv.json"],
    "sql": f"{_QUERY}.sql",  # what was run
    "typed": [_TYPED, f"{_TYPED}.json"],
}
_HITS = [f"{_QUERY}.hits.csv", f"{_QUERY}.hits.csv.json"]  # how often each code matched
_FIGURE = report(f"{_QUERY}.svg", category="Figures", labels={"query": "{query}"})


# Rows that meet a condition.
rule query_filter:
    input:
        unpack(_study.inputs),
    output:
        **_RESULT,
    log:
        _study.log("queries/{query}"),
    wildcard_constraints:
        query=_study.admits.queries("filter"),
    priority: _study.size
    conda:
        "../envs/sascsv.yaml"
    threads: _study.threads
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
    params:
        sascsv=_study.program,
        config=_study.arguments,
    shell:
        "{params.sascsv} make {output.sql:q} --threads {threads} --memory-mb {resources.mem_mb} {params.config}"


# Rows that meet a series of conditions, and how many are left after each.
use rule query_filter as query_steps with:
    output:
        **_RESULT,
        attrition=[f"{_QUERY}.attrition.csv", f"{_QUERY}.attrition.csv.json"],
    wildcard_constraints:
        query=_study.admits.queries("steps"),


# Rows where a column equals a code.
use rule query_filter as query_exact with:
    output:
        **_RESULT,
        hits=_HITS,
    wildcard_constraints:
        query=_study.admits.queries("exact"),


# Rows where a column contains a code.
use rule query_exact as query_substring with:
    wildcard_constraints:
        query=_study.admits.queries("substring"),


# A row for each group of codes that a row's columns match.
use rule query_exact as query_tag with:
    wildcard_constraints:
        query=_study.admits.queries("tag"),


# Intervals, merged into spells.
use rule query_filter as query_episodes with:
    wildcard_constraints:
        query=_study.admits.queries("episodes"),


# Facts about each person, in windows around an index date.
use rule query_filter as query_measure with:
    wildcard_constraints:
        query=_study.admits.queries("measure"),


# Table 1.
use rule query_filter as query_describe with:
    wildcard_constraints:
        query=_study.admits.queries("describe"),


# Rows with no match in another table.
use rule query_filter as query_except with:
    wildcard_constraints:
        query=_study.admits.queries("except"),


# Rows paired with another table's, by keys and perhaps by a window of days.
use rule query_filter as query_join with:
    wildcard_constraints:
        query=_study.admits.queries("join"),


# Where codes occur.
use rule query_filter as query_search with:
    wildcard_constraints:
        query=_study.admits.queries("search"),


# The first row of each group.
use rule query_filter as query_first with:
    wildcard_constraints:
        query=_study.admits.queries("first"),


# Distinct combinations.
use rule query_filter as query_unique with:
    wildcard_constraints:
        query=_study.admits.queries("unique"),


# Counts and statistics by group.
use rule query_filter as query_summary with:
    wildcard_constraints:
        query=_study.admits.queries("summary"),


# Any DuckDB query.
use rule query_filter as query_sql with:
    wildcard_constraints:
        query=_study.admits.queries("sql"),


# Spark SQL or a PySpark script, on one node or several.
use rule query_filter as query_spark with:
    wildcard_constraints:
        query=_study.admits.queries("spark"),
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        nodes=_study.nodes,
        tasks=_study.nodes,


# Long to wide, or wide to long.
use rule query_filter as query_transpose with:
    wildcard_constraints:
        query=_study.admits.queries("transpose"),


# Map and reduce with the user's own programs.
use rule query_filter as query_stream with:
    wildcard_constraints:
        query=_study.admits.queries("stream"),


# A file for each value of a column.
use rule query_filter as query_split with:
    output:
        **_RESULT,
        folder=directory(_QUERY),
    wildcard_constraints:
        query=_study.admits.queries("split"),


# What each column holds, dataset by dataset.
use rule query_filter as query_profile with:
    output:
        **_RESULT,
        figure=_FIGURE,
    wildcard_constraints:
        query=_study.admits.queries("profile"),


# A correlation matrix.
use rule query_profile as query_correlate with:
    wildcard_constraints:
        query=_study.admits.queries("correlate"),


# A density for each group.
use rule query_profile as query_density with:
    wildcard_constraints:
        query=_study.admits.queries("density"),


# Codes that occur together.
use rule query_profile as query_associations with:
    wildcard_constraints:
        query=_study.admits.queries("associations"),


# A mixture of regressions.
use rule query_filter as query_mixture with:
    output:
        **_RESULT,
        figure=_FIGURE,
        models=[f"{_QUERY}.models.csv", f"{_QUERY}.models.csv.json"],
    wildcard_constraints:
        query=_study.admits.queries("mixture"),


# A query gets a rule of its own if it has other `formats`, and in each variant that changes it.
for _own in _study.admits.with_own_rules():
    _stem = _study.path("variants/{variant}/{query}") if _own.variant else _QUERY
    _typed = _study.path(".work/variants/{variant}/{query}.parquet") if _own.variant else _TYPED
    _figure = report(f"{_stem}.svg", category="Figures", labels={"query": _own.rule})

    rule:
        name:
            _own.rule
        input:
            unpack(_study.inputs),
        output:
            [{"": directory(_stem), ".svg": _figure}.get(end, _stem + end) for end in _own.ends],
            sql=f"{_stem}.sql",
            typed=[_typed, f"{_typed}.json"],
        log:
            _study.log("variants/{variant}/{query}" if _own.variant else "queries/{query}"),
        wildcard_constraints:
            query=_own.query,
            variant=_own.variant,
        priority: _study.size
        conda:
            "../envs/sascsv.yaml"
        threads: _study.threads
        resources:
            mem_mb=_study.memory_mb,
            runtime=_study.minutes,
            nodes=_study.nodes,
            tasks=_study.nodes,
        params:
            sascsv=_study.program,
            config=_study.arguments,
        shell:
            "{params.sascsv} make {output.sql:q} --threads {threads} --memory-mb {resources.mem_mb} {params.config}"


# Row-wise kinds scan each dataset apart, so that a new year costs only its own scan.
use rule join_shards as scan_dataset with:
    output:
        data=_study.path(".work/pieces/{portion}"),
        record=_study.path(".work/pieces/{portion}.json"),
    log:
        _study.log("portions/{portion}"),
    wildcard_constraints:
        portion=".+[.](?:parquet|zst)",
