rule verify:
    """Compares every cell of every conversion with a second reader, and checks each result."""
    input:
        _study.verified,


use rule join_shards as verify_output with:
    output:
        data=_study.path(".work/verified/{checked}.txt"),
        record=_study.path(".work/verified/{checked}.txt.json"),
    log:
        _study.log("verify/{checked}"),
    wildcard_constraints:
        checked=".+",
