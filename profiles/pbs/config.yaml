executor: sascsv-pbs

# Torque's spelling. PBS Pro wants -l select=1:ncpus={threads}:mem={resources.mem_mb}mb.
# Add -A for an account and -q for a queue.
sascsv-pbs-submit-cmd: >-
  mkdir -p logs/pbs && qsub -V -N {rule} -j oe
  -o logs/pbs/$(date +%Y%m%dT%H%M%S)-{rule}-{jobid}.log
  -l nodes=1:ppn={threads},mem={resources.mem_mb}mb,walltime=0:{resources.runtime}:00

default-resources:
  - mem_mb=2000
  - runtime=60

jobs: 200
retries: 2  # each with more memory and time
latency-wait: 60
