# A file past `shard_mb` is cut into page ranges.


use rule convert as shard with:
    output:
        data=temp(_study.path(_layout.SHARD)),
        record=temp(_study.path(_layout.SHARD, ".json")),
    log:
        _study.log("shards/{format}/{dataset}/{part}"),
    wildcard_constraints:
        format="[^/]+",
        dataset=".+",
        part="[0-9]+-of-[0-9]+",


# Proves that no row is lost or doubled, and joins the shards into the output.
rule join_shards:
    input:
        unpack(_study.inputs),
    output:
        data=_study.path(_layout.CONVERSION),
        record=_study.path(_layout.CONVERSION, ".json"),
    log:
        _study.log("{format}/{dataset}"),
    wildcard_constraints:
        format=_study.constraints.sharded(as_folder=False),
        dataset=".+",
    priority: _study.priority
    conda:
        "../envs/sascsv.yaml"
    threads: _study.threads
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        io=_study.io,
        on_login_node=_study.on_login_node,
    params:
        sascsv=_study.program,
        config=_study.arguments,
    shell:
        "{params.sascsv} make {output.data:q} --threads {threads} --memory-mb {resources.mem_mb} --log {log:q} {params.config}"


# Parquet shards become a folder.
use rule join_shards as join_parquet_shards with:
    output:
        data=directory(_study.path(_layout.CONVERSION)),
        record=_study.path(_layout.CONVERSION, ".json"),
    wildcard_constraints:
        format=_study.constraints.sharded(as_folder=True),
        dataset=".+",
