# All that sascsv needs and pip cannot bring. To install sascsv into it, in a clone:
#   conda env create -n sascsv -f workflow/envs/sascsv.yaml && conda activate sascsv && pip install .
# Under `--sdm conda`, jobs take these programs from here, and sascsv from beside Snakemake.
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.12
  - pip
  - cxx-compiler
  - make
  - openjdk >=17,<22 # only for `spark` queries
