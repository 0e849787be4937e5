"""What our Slurm and PBS executors know of those schedulers."""
