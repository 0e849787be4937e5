# The run at a glance. It is also written after a failure.
use rule join_shards as study_report with:
    output:
        data=report(f"{_study.out}/report.html", category="Study"),
        record=f"{_study.out}/report.html.json",
