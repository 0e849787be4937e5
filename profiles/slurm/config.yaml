executor: sascsv-slurm  # Snakemake's Slurm plugin, with our handling of preemption and outages

# The one edit that most clusters need: uncomment and fill in what yours asks for.
default-resources:
  - mem_mb=2000
  - runtime=60
  # - slurm_account=my_account
  # - slurm_partition=my_partition

jobs: 500  # Slurm holds the queue. Past your site's limit on submitted jobs, they wait here.
retries: 2  # each with more memory and time
latency-wait: 60

sascsv-slurm-status-command: squeue  # sacct may be absent
sascsv-slurm-logdir: logs/slurm
sascsv-slurm-keep-successful-logs: true
