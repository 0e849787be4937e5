# One CSV file for each SAS7BDAT file, as results/csv/claims.csv, and one in each other format.
# Formats that are due together share one read: the first one's job prebuilds the others.
rule convert:
    input:
        unpack(_study.inputs),
    output:
        data=_study.path(_layout.CONVERSION),
        record=_study.path(_layout.CONVERSION, ".json"),
    log:
        _study.log("{format}/{dataset}"),
    wildcard_constraints:
        format=_study.constraints.unsharded(),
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
        "{params.sascsv} convert {input.source:q} -o {output.data:q} --study --threads {threads} --log {log:q} {params.config}"


# Parquet of just the columns that the queries use, with codes in place of labels.
use rule convert as copy_for_queries with:
    output:
        data=_study.path(_layout.COPY),
        record=_study.path(_layout.COPY, ".json"),
    log:
        _study.log("tables/{table}"),
    wildcard_constraints:
        table=".+",
