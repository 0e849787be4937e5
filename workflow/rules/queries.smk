# A query's inputs are its tables, code lists and SQL files. Its result is a CSV file, as
# results/queries/cohort.csv, with its SQL beside it and a typed copy for later queries.

_RESULT = {
    "csv": [_study.path(_layout.QUERY, ".csv"), _study.path(_layout.QUERY, ".csv.json")],
    "sql": _study.path(_layout.QUERY, ".sql"),
    "typed": [_study.path(_layout.TYPED_RESULT), _study.path(_layout.TYPED_RESULT, ".json")],
}


# Rows where a column equals a code, and how often each code matched.
rule query_exact:
    input:
        unpack(_study.inputs),
    output:
        **_RESULT,
        hits=[_study.path(_layout.QUERY, ".hits.csv"), _study.path(_layout.QUERY, ".hits.csv.json")],
    log:
        _study.log(_layout.QUERY),
    wildcard_constraints:
        query=_study.constraints.queries("exact"),
    priority: _study.priority
    conda:
        "../envs/sascsv.yaml"
    threads: _study.threads
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        on_login_node=_study.on_login_node,
    params:
        sascsv=_study.program,
        config=_study.arguments,
    shell:
        "{params.sascsv} make {output.sql:q} --threads {threads} --memory-mb {resources.mem_mb} --log {log:q} {params.config}"


# Rows where a column contains a code.
use rule query_exact as query_substring with:
    wildcard_constraints:
        query=_study.constraints.queries("substring"),


# Rows with no match in another table.
use rule query_exact as query_except with:
    output:
        **_RESULT,
    wildcard_constraints:
        query=_study.constraints.queries("except"),


# Rows paired with another table's, by keys and perhaps by a window of days.
use rule query_except as query_join with:
    wildcard_constraints:
        query=_study.constraints.queries("join"),


# Each other kind gets a rule of the same form, such as `query_describe`. So does each query that
# has other `formats`, and each that a variant changes.
for _rule in _study.constraints.query_rules(written_out=["exact", "substring", "except", "join"]):
    _stem = _study.path(_rule.stem)
    _figure = report(
        f"{_stem}.svg", category="Figures", labels={"query": "{query}", "rule": _rule.name}
    )

    rule:
        name:
            _rule.name
        input:
            unpack(_study.inputs),
        output:
            [{"": directory(_stem), ".svg": _figure}.get(s, f"{_stem}{s}") for s in _rule.suffixes],
            sql=f"{_stem}.sql",
            typed=[_study.path(_rule.typed), _study.path(_rule.typed, ".json")],
        log:
            _study.log(_rule.stem),
        wildcard_constraints:
            query=_rule.query,
            variant=_rule.variant,
        priority: _study.priority
        conda:
            "../envs/sascsv.yaml"
        threads: _study.threads
        resources:
            mem_mb=_study.memory_mb,
            runtime=_study.minutes,
            nodes=_study.nodes,
            tasks=_study.nodes,
            on_login_node=_study.on_login_node,
        params:
            sascsv=_study.program,
            config=_study.arguments,
        shell:
            "{params.sascsv} make {output.sql:q} --threads {threads} --memory-mb {resources.mem_mb} --log {log:q} {params.config}"


# A row-wise kind scans each large dataset in a job of its own, and the small ones in the query's.
use rule join_shards as scan_dataset with:
    output:
        data=_study.path(_layout.SCAN),
        record=_study.path(_layout.SCAN, ".json"),
    log:
        _study.log("scans/{scan}"),
    wildcard_constraints:
        scan=".+[.](?:parquet|zst)",


# An intermediate result is made in its reader's job. It has its own only if several jobs read it.
use rule join_shards as query_intermediate with:
    output:
        data=_study.path(_layout.INTERMEDIATE),
        record=_study.path(_layout.INTERMEDIATE, ".json"),
    log:
        _study.log("intermediate/{intermediate}"),
    wildcard_constraints:
        intermediate=".+",
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        nodes=_study.nodes,
        tasks=_study.nodes,
        on_login_node=_study.on_login_node,
