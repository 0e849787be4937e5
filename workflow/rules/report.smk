# The run at a glance, and what made its results. Both are also written after a failure.
rule study_report:
    input:
        unpack(_study.inputs),
    output:
        page=report(_study.path(_layout.REPORT), category="Study"),
        record=_study.path(_layout.REPORT, ".json"),
        manifest=_study.path(_layout.MANIFEST),
    log:
        _study.log("report"),
    localrule: True
    conda:
        "../envs/report.yaml"
    params:
        origin=_study.origin,
    script:
        "../scripts/report.py"
