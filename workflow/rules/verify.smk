rule verify:
    """Compares every cell of every conversion with a second reader, and checks each result."""
    input:
        _study.verified,


use rule join_shards as verify_output with:
    output:
        data=_study.path(_layout.VERIFICATION),
        record=_study.path(_layout.VERIFICATION, ".json"),
    log:
        _study.log("verify/{checked}"),
    wildcard_constraints:
        checked=".+",
