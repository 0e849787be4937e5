# Snakemake always loads this, and it overrides any other profile.
keep-going: true  # one bad file does not stop the others
scheduler: greedy  # the largest job first
cores: all  # unless --cores says otherwise; on a cluster it does not limit the jobs
max-jobs-per-timespan: 100000/1s  # the default of 100 would also hold back local jobs
