# Reads the config. `_study` then tells each rule its files and resources.


include: "engine.smk"


def _read_study():
    from pathlib import Path

    from snakemake.common.configfile import load_configfile
    from snakemake.io import flag

    from sascsv.errors import SasCsvError
    from sascsv.scheduling.origin import origin_of
    from sascsv.scheduling.wiring import Host, Wiring, plain_faults

    modifier, verify = workflow.modifier, workflow.modifier.modify_rulename("verify")
    with plain_faults():
        if workflow.storage_settings.default_storage_provider:
            raise SasCsvError("a storage provider is not supported. Use a shared file system.")
        origin = origin_of(
            named=list(map(Path, workflow.overwrite_configfiles or [])),
            loaded={Path(file): load_configfile(file) for file in workflow.configfiles},
            overrides=workflow.config_settings.config,
            of_module=config if modifier.skip_configfile else None,
            prefix=modifier.path_modifier.prefix,
        )
    host = Host(
        workflow.is_main_process,
        ancient,
        lambda path: flag(path, "judged"),
        lambda: set(workflow.dag_settings.targets) == {verify},
        lambda: workflow.dag_settings.forceall,
        lambda path: any(rule.is_producer(path) for rule in workflow.rules),
    )
    study = Wiring(origin, host)
    if study.config.user is not None:
        config.setdefault("user", study.config.user)
        (modifier.parent_modifier or modifier).globals["config"].setdefault("user", config["user"])
    if study.config.max_io_jobs and "io" not in workflow.global_resources:
        workflow.register_resource("io", study.config.max_io_jobs)
    _join_engine(study)
    return study


_study = _read_study()
