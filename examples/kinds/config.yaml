# One short example of each kind of query that the sample study does not use, to copy from.
# To run them, in the clone's folder: snakemake --configfile examples/kinds/config.yaml

input: examples/data
output: results/kinds
formats: []
person: ENROLID

tables:
  enrolment: "enrol_*"
  outpatient: "outp_*"
  inpatient: "inp_*"
  drugs:
    datasets: "drug_*"
    columns: {NDCNUM: {type: text, pad: 11}}  # a number in 2014, and text since

codes:
  diabetes: {file: examples/kinds/diabetes.csv, column: code, ignore_dots: true}

queries:
  # Look around first.
  where_n183: {kind: search, values: [N183]}
  diagnoses: {kind: unique, from: outpatient, columns: [DX1]}

  # People with diabetes and no kidney disease, and their fills in the first 90 days.
  dm: {kind: substring, from: [outpatient, inpatient], columns: DX1-DX15, codes: diabetes, at: start}
  ckd: {kind: exact, from: outpatient, columns: [DX1, DX2], values: [5853, N183]}
  onset: {kind: first, from: dm, by: [ENROLID], order_by: [SVCDATE], select: [ENROLID, SVCDATE]}
  cohort: {kind: except, from: onset, other: ckd, keys: [ENROLID], formats: [csv, sas7bdat]}
  fills:
    kind: join
    from: drugs
    other: cohort
    keys: [ENROLID]
    window: {date: SVCDATE, other_date: SVCDATE, days: [0, 90]}
  table1:
    kind: summary
    from: fills
    by: [NDCNUM]
    distinct: [ENROLID]
    sum: [PAY]
    suppress_below: 11
    formats: [csv, xlsx]
  costly: {kind: filter, from: inpatient, where: "PAY > 15000 AND DX2 <> '4019'"}
  continuous: {kind: sql, file: examples/kinds/continuous.sql}

  # Two controls of the same sex and nearly the same age for each person in the West.
  members: {kind: first, from: enrolment, by: ENROLID}
  pairs: {kind: match, from: members, cases: "REGION = 'West'", exact: SEX, within: {AGE: 2}, ratio: 2}

  # Reshape.
  pay_by_year:
    kind: transpose
    from: drugs
    by: [ENROLID]
    names_from: source_dataset
    values_from: [PAY]
    aggregate: sum
  by_region: {kind: split, from: continuous, by: REGION}
  long_stays:
    kind: stream
    from: inpatient
    map: awk -F, 'NR == 1 || $6 > 7'
    reduce: cut -d, -f1,2,6

  # Mine. Each of these also draws a figure in the report.
  drift: {kind: profile, from: "drug_*"}
  per_person:
    kind: sql
    sql: >
      SELECT ENROLID, max(AGE) AS AGE, max(INCOME) AS INCOME, max(FILLS) AS FILLS,
             max(DRUG_PAY) AS DRUG_PAY
      FROM enrolment JOIN (
        SELECT ENROLID, count(*) AS FILLS, sum(PAY::DECIMAL(12, 2)) AS DRUG_PAY FROM drugs GROUP BY ALL
      ) USING (ENROLID)
      GROUP BY ALL ORDER BY ENROLID
  related: {kind: correlate, from: per_person}
  pay_density: {kind: density, from: drugs, column: PAY, by: [NDCNUM], log: true}
  comorbidity: {kind: associations, from: outpatient, columns: [DX1, DX2], min_support: 0.02}
  log_pay: {kind: sql, sql: "SELECT ENROLID, ln(PAY) AS LOG_PAY FROM outpatient"}
  visit_types: {kind: mixture, from: log_pay, response: LOG_PAY, components: [1, 2, 3]}
