# Reads the config. `_study` then tells each rule its files and resources.


include: "engine.smk"


def _read_study():
    from pathlib import Path

    from sascsv.config.model import Origin
    from sascsv.scheduling.wiring import Host, Wiring

    # The files are read again as text, since Snakemake makes 83 of the code 0123.
    files, overrides = workflow.overwrite_configfiles or [], workflow.config_settings.config
    origin = Origin(tuple(map(Path, files)), overrides)
    if workflow.modifier.skip_configfile:  # a module with a config of its own
        origin = Origin((), dict(config), uses_default=False)
        if workflow.configfiles and config == workflow.config:
            origin = Origin(tuple(map(Path, workflow.configfiles)), overrides)
    host = Host(
        workflow.is_main_process,
        ancient,
        lambda: any(str(target).endswith("verify") for target in workflow.dag_settings.targets),
        lambda path: any(rule.is_producer(path) for rule in workflow.rules),
    )
    study = Wiring(origin, host)
    if study.config.user is not None:
        config.setdefault("user", study.config.user)
        workflow.config.setdefault("user", study.config.user)
    if study.config.max_io_jobs and "io" not in workflow.global_resources:
        workflow.register_resource("io", study.config.max_io_jobs)
    _join_engine(study)
    return study


_study = _read_study()
