# The report's script needs no program but sascsv. Since this names no Python, Snakemake's runs it.
channels:
  - conda-forge
dependencies: []
