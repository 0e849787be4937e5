# The run at a glance, and what made its results. Both are also written after a failure.
use rule join_shards as study_report with:
    output:
        data=report(_study.path("report.html"), category="Study"),
        record=_study.path("report.html.json"),
        manifest=_study.path("manifest.json"),
    log:
        _study.log("report"),
