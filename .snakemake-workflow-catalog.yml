usage:
  mandatory-flags:
    desc: >-
      Install the sascsv package first, with `pip install .` in a clone. It brings Snakemake and
      everything that the rules need. `sascsv init` then makes a study folder.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: false
