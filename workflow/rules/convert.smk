# One CSV file for each SAS7BDAT file, and one in each other format of the config.
# Formats that are due together share one read: the first one's job makes the others ahead.
rule convert:
    input:
        unpack(_study.inputs),
    output:
        data=_study.path("{format}/{dataset}.{format}"),
        record=_study.path("{format}/{dataset}.{format}.json"),
    log:
        _study.log("{format}/{dataset}"),
    wildcard_constraints:
        format=_study.admits.unsharded(),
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
        "{params.sascsv} convert {input.source:q} -o {output.data:q} --study --threads {threads} {params.config}"


# Parquet of just the columns that the queries use, with codes in place of labels.
use rule convert as copy_for_queries with:
    output:
        data=_study.path(".work/tables/{table}.parquet"),
        record=_study.path(".work/tables/{table}.parquet.json"),
    log:
        _study.log("tables/{table}"),
    wildcard_constraints:
        table=".+",
