from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


rule all:
    """Every conversion and query in the config, and the report."""
    default_target: True
    input:
        _study.wanted,
        _study.path(_layout.REPORT),


include: "workflow/rules/convert.smk"
include: "workflow/rules/shards.smk"
include: "workflow/rules/batches.smk"
include: "workflow/rules/queries.smk"
include: "workflow/rules/verify.smk"
include: "workflow/rules/report.smk"
