# yaml-language-server: $schema=schema.json
# The sample study, on synthetic claims: new users of metformin and of insulin, with a flow diagram,
# Table 1, and the rate of heart failure.
# docs/tutorial.md builds it step by step. examples/kinds has the other kinds of query.

input: examples/data
formats: [csv]
person: ENROLID

params: {lookback: 365}
variants: {short: {lookback: 180}}  # a sensitivity analysis

tables:
  enrolment: "enrol_*"
  claims: ["outp_*", "inp_*"]
  drugs:
    datasets: "drug_*"
    columns: {NDCNUM: {type: text, pad: 11}}  # a number in 2014, and text since

codes:
  conditions: {file: config/codes/conditions.csv, group: condition, system: icd, patterns: true, ignore_dots: true}
  treatments: {file: config/codes/drugs.csv, group: ARM}

queries:
  dx:
    kind: tag
    from: claims
    columns: DX1-DX15
    codes: conditions
    system: if(SVCDATE >= '2015-10-01', '10', '9')
    select: [ENROLID, SVCDATE, condition]
  fills: {kind: tag, from: drugs, columns: NDCNUM, codes: treatments}
  spans: {kind: episodes, from: enrolment, start: DTSTART, end: DTEND, gap: 30, intermediate: true}
  supply: {kind: episodes, from: fills, start: SVCDATE, length: DAYSUPP, stockpile: true, intermediate: true}
  people: {kind: first, from: enrolment, by: ENROLID, select: [ENROLID, DOB, SEX, REGION], intermediate: true}

  # Each person's first fill of either drug from 2015 on.
  first_fills:
    kind: first
    from: fills
    where: SVCDATE >= '2015-01-01'
    by: ENROLID
    order_by: SVCDATE
    compute: {INDEXDT: {sql: SVCDATE, label: Index date}}
    select: [ENROLID, INDEXDT, ARM]
  starts: {kind: join, from: first_fills, other: people, keys: ENROLID}

  history:
    kind: measure
    from: starts
    index: INDEXDT
    add:
      ENROLLED: {days_covered: spans, date: [start, end], days: ["-${lookback}", 0]}
      PRIOR: {any: fills, date: SVCDATE, days: ["-${lookback}", -1]}
      DM_SPREAD: {spread: dx, date: SVCDATE, days: [any, 0], where: "condition = 'diabetes'"}
      VISITS: {count_days: claims, date: SVCDATE, days: ["-${lookback}", -1], label: Days with a visit}
      cov: {any: dx, date: SVCDATE, days: ["-${lookback}", 0], each: condition, label: "{}"}
      SUPPLIED: {days_covered: supply, date: [start, end], days: [0, 179]}
      HF: {first: dx, date: SVCDATE, days: [1, any], where: "condition = 'heart_failure'"}
      ENROL_END: {last: spans, date: start, column: end, days: [any, 0]}
    compute:
      AGE: {sql: "age_years(DOB, INDEXDT)", label: "Age, years"}
      AGEGR: {cut: AGE, at: [45, 65], label: Age group}
      SEX: {sql: SEX, levels: {F: Female, M: Male}, label: Sex}
      ARM: {sql: ARM, levels: {metformin: Metformin, insulin: Insulin}, label: Treatment}
      cov_kidney: {sql: cov_kidney, label: Chronic kidney disease}
      STUDY_END: DATE '2016-12-31'

  cohort:
    kind: filter
    from: history
    by: ARM
    title: First fill from 2015 on
    steps:
      Enrolled throughout the look-back: ENROLLED = ${lookback} + 1
      New user: PRIOR = 0
      Two diabetes claims 30 days apart: DM_SPREAD >= 30
      Adult: AGE >= 18
    formats: [csv, sas7bdat]

  table1:
    kind: describe
    from: cohort
    by: ARM
    means: [AGE]
    medians: [VISITS]
    counts: [AGEGR, SEX, cov_hypertension, cov_kidney, cov_heart_failure]
    total: true
    suppress_below: 11
    title: Table 1. Baseline characteristics of new users
    formats: [csv, docx, html, tex, xlsx]

  table2:
    kind: rates
    from: cohort
    by: ARM
    start: INDEXDT
    event: HF
    censor: [ENROL_END, STUDY_END]
    suppress_below: 11
    title: Table 2. First diagnosis of heart failure after the start of treatment
    formats: [csv, docx, html, tex]
