"""What Snakemake and the cluster are told about the steps."""
