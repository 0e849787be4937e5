executor: slurm

# The one edit that most clusters need: uncomment and fill in what yours asks for.
default-resources:
  - mem_mb=2000
  - runtime=60
  # - slurm_account=my_account
  # - slurm_partition=my_partition

jobs: 500  # Slurm holds the queue. Past your site's limit on submitted jobs, they wait here.
retries: 2  # each with more memory and time
latency-wait: 60

slurm-status-command: squeue  # sacct may be absent
slurm-logdir: logs/slurm
slurm-keep-successful-logs: true
