# Two queries for Spark. docs/spark.md says what they need.
# To run them, in the clone's folder: snakemake --configfile examples/spark/config.yaml

input: examples/data
output: results/spark
formats: []

tables:
  outpatient: "outp_*"
  inpatient: "inp_*"

queries:
  by_year:
    kind: spark
    from: outpatient
    sql: SELECT year(SVCDATE) AS year, count(*) AS visits FROM outpatient GROUP BY 1
  model: {kind: spark, from: inpatient, script: examples/spark/model.py, nodes: 2}
