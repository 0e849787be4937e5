# What we change in Snakemake itself. It has no setting for these, and its hooks are the user's.
#
# - A small step's job runs inside Snakemake, not in a new Python or on the cluster.
# - Our records say what is outdated. An edited rule or a moved delivery must not redo terabytes.
# - A run starts by taking over from one that was killed, and ends by saying what it found.
#
# The user's own jobs are left as they are.


def _join_engine(study):
    import atexit
    import gc
    import os
    import shlex
    import subprocess
    import threading
    from contextlib import ExitStack

    from snakemake.executors import local
    from snakemake.io import _IOFile, is_flagged
    from snakemake.jobs import Job
    from snakemake.persistence import PersistenceBase
    from snakemake.scheduling.job_scheduler import JobScheduler
    from snakemake.utils import available_cpu_count

    from sascsv.scheduling.clusters import pbs, slurm
    from sascsv.scheduling.profiles import refuse_outdated_profile
    from sascsv.study.runs.lock import only_run
    from sascsv.scheduling.wiring import plain_faults

    def ours(rule, outputs):
        """The study and the step behind a job, or None."""
        for each in getattr(rule.workflow, "sascsv_studies", []) if outputs else []:
            if step := each.makes(outputs[0]):
                return each, step

    def is_local(job):
        found = ours(job.rule, job.output)
        on_cluster = not job.dag.workflow.local_exec
        return was_local.fget(job) or bool(
            found and found[0].placement.stays_here(found[1], on_cluster)
        )

    def run_wrapper(*arguments):
        its_rule, _, output, _, _, threads, resources, log, *_ = arguments
        if not (found := ours(its_rule, output)):
            return run_in_shell(*arguments)
        each, step = found
        on_cluster = not its_rule.workflow.local_exec
        try:
            if its_rule.benchmark or not each.placement.runs_in_place(step, on_cluster):
                run_in_shell(*arguments)
            elif not each.run_in_place(step, threads, resources.mem_mb):
                raise subprocess.CalledProcessError(1, f"sascsv make {shlex.quote(output[0])}")
        finally:
            for link in log:
                each.link_log(step, link)

    def unless_ours(trigger):
        return lambda self, job, file=None: (
            ([] if file is None else False)
            if ours(job.rule, job.output)
            else trigger(self, job, file)
        )

    async def is_newer(file, time):
        return not is_flagged(file, "judged") and await was_newer(file, time)

    async def remove(file, remove_non_empty_dir=False, **settings):
        found = file.rule and ours(file.rule, [file.removesuffix(".json")])
        if found and found[0].is_running and found[1].extends_output:
            return
        # Parquet that was a folder of shards may be due as one file.
        is_ours = file.rule and ours(file.rule, [file]) and not os.path.islink(file)
        await remove_plainly(file, remove_non_empty_dir or bool(is_ours), **settings)

    def look_again(scheduler, delay):
        """Snakemake's own timer keeps every run and every cluster job alive for a last second."""
        timer = threading.Timer(delay, scheduler._open_jobs.release)
        timer.daemon = True
        timer.start()

    if not hasattr(Job, "has_sascsv"):
        JobScheduler._schedule_reevalutation = look_again
        # Most objects are Snakemake's modules, and to search those for garbage takes a second.
        gc.freeze()
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        was_newer, remove_plainly = _IOFile.is_newer, _IOFile.remove
        _IOFile.is_newer, _IOFile.remove = is_newer, remove
        Job.has_sascsv, was_local, run_in_shell = True, Job.is_local, local.run_wrapper
        Job.is_local, local.run_wrapper = property(is_local), run_wrapper
        for trigger in ("input", "params", "code", "software_stack"):
            name = f"{trigger}_changed"
            setattr(PersistenceBase, name, unless_ours(getattr(PersistenceBase, name)))

    def execute(executor_plugin, **settings):
        # Our outputs are whole or absent, so a killed run needs no --rerun-incomplete.
        workflow.dag_settings.force_incomplete = True
        executor = executor_plugin.common_settings
        for each in workflow.sascsv_studies:
            each.may_batch = not (workflow.dag_settings.until or executor.touch_exec)
        if not workflow.is_main_process or executor.dryrun_exec or executor.touch_exec:
            return execute_plainly(executor_plugin=executor_plugin, **settings)
        with ExitStack() as stack:
            with plain_faults():
                refuse_outdated_profile(executor_plugin.name)
                stack.enter_context(only_run())
                slurm.cancel_orphans()
                pbs.cancel_orphans()
            # The default profile's `cores: all` is this machine's, and would cap a cluster job's.
            if not executor.local_exec and workflow.cores == available_cpu_count():
                workflow.global_resources["_cores"] = 2**16
            for each in workflow.sascsv_studies:
                stack.enter_context(each.running())
            return execute_plainly(executor_plugin=executor_plugin, **settings)

    if not hasattr(workflow, "sascsv_studies"):
        workflow.sascsv_studies, execute_plainly, workflow.execute = [], workflow.execute, execute
    workflow.sascsv_studies.append(study)
