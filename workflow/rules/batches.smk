# A job costs Snakemake more than converting a small file does, so a crowd of them shares jobs.
# A member that is asked for by its path still has its own `convert` job.


# Converts up to 2,500 small files ahead, in a folder of its own.
rule convert_batch:
    input:
        _study.members,
    output:
        data=temp(directory(_study.path(".work/batches/{batch}"))),
    log:
        _study.log("batches/{batch}"),
    wildcard_constraints:
        batch="[0-9a-f]+",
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


# Moves the members into place.
use rule convert_batch as publish_batch with:
    input:
        _study.path(".work/batches/{published}"),
    output:
        data=temp(_study.path(".work/batches/{published}.published")),
    log:
        _study.log("published/{published}"),
    wildcard_constraints:
        published="[0-9a-f]+",
