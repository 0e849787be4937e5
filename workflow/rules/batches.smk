rule convert_batch:
    """Converts part of a crowd of small files ahead. `convert` then only moves each into place."""
    input:
        _study.members,
    output:
        data=temp(directory(f"{_study.out}/.work/batches/{{batch}}")),
    wildcard_constraints:
        batch="[0-9a-f]+",
    priority: _study.size
    threads: _study.threads
    resources:
        mem_mb=_study.memory_mb,
        runtime=_study.minutes,
        io=_study.io,
    params:
        config=_study.arguments,
    shell:
        "sascsv make {output.data:q} --threads {threads} --memory-mb {resources.mem_mb} {params.config}"
