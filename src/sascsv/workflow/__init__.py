"""The adapter between a plan and Snakemake, and what the executors know of their clusters."""
