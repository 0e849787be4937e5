# A file past `shard_mb` is cut into page ranges.


use rule convert as shard with:
    output:
        data=temp(_study.path(".work/shards/{format}/{dataset}.{format}/{part}.{format}")),
        record=temp(_study.path(".work/shards/{format}/{dataset}.{format}/{part}.{format}.json")),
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
        data=_study.path("{format}/{dataset}.{format}"),
        record=_study.path("{format}/{dataset}.{format}.json"),
    log:
        _study.log("{format}/{dataset}"),
    wildcard_constraints:
        format=_study.admits.sharded(as_folder=False),
        dataset=".+",
    priority: _study.size
    conda:
        "../envs/sascsv.yaml"
    threads: _study.threads
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        io=_study.io,
    params:
        sascsv=_study.program,
        config=_study.arguments,
    shell:
        "{params.sascsv} make {output.data:q} --threads {threads} --memory-mb {resources.mem_mb} {params.config}"


# Parquet shards become a folder.
use rule join_shards as join_parquet_shards with:
    output:
        data=directory(_study.path("{format}/{dataset}.{format}")),
        record=_study.path("{format}/{dataset}.{format}.json"),
    wildcard_constraints:
        format=_study.admits.sharded(as_folder=True),
        dataset=".+",
