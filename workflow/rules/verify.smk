rule verify:
    """Compares every cell of every conversion with a second reader, and checks each result."""
    input:
        _study.verified,


use rule join_shards as verify_output with:
    output:
        data=f"{_study.out}/.work/verified/{{checked}}.txt",
        record=f"{_study.out}/.work/verified/{{checked}}.txt.json",
    wildcard_constraints:
        checked=".+",
