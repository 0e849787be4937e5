# The manual's examples. update_examples.py runs each, and writes it into the page that names it.
# An example shows the tables that its config names, the config, and its last query's result or `shows`.

tables:
  claims: |
    ID,DAY,DX1,DX2,PAY
    1,2015-01-10,E119,I10,120
    1,2015-03-02,I10,,80
    2,2015-02-20,J45,E110,200
    3,2015-06-05,J45,,40
  people: |
    ID,SEX,AGE,START
    1,F,64,2015-03-01
    2,M,45,2015-04-01
    3,F,17,2015-05-01
    4,M,71,2015-06-01
  fills: |
    ID,DAY,SUPPLY
    1,2015-01-01,30
    1,2015-02-10,30
    1,2015-06-01,30
    2,2015-01-15,90
  enrolment: |
    ID,YEAR,M1,M2,M3,M4,M5,M6,M7,M8,M9,M10,M11,M12
    1,2014,0,0,0,0,0,0,0,0,0,1,1,1
    1,2015,1,1,0,0,1,1,1,0,0,0,0,0
  cohort: |
    ID,ARM,AGE,SEX,START,EVENT,END
    1,A,64,F,2015-01-01,2015-07-02,2015-12-31
    2,A,50,M,2015-01-01,,2016-12-31
    3,A,71,F,2015-01-01,,2015-12-31
    4,B,49,M,2015-01-01,2016-06-30,2015-12-31
    5,B,66,F,2015-01-01,2015-12-31,2015-12-31
  events: |
    ID,TERM
    1,Nausea
    1,Nausea
    1,Rash
    4,Nausea
  costs: |
    PAY
    10
    11
    12
    13
    14
    95
    100
    102
    105

lists:
  conditions.csv: |
    condition,code,points
    diabetes,E11.x,1
    asthma,J45.x,2

examples:
  compute:
    config: |
      older:
        kind: filter
        from: people
        compute:
          ONE_YEAR: {sql: START + 365, label: End of the first year}
          RETIRED: AGE >= 65
  categories:
    config: |
      grouped:
        kind: filter
        from: people
        compute:
          AGEGR: {cut: AGE, at: [45, 65], label: Age group}
          SEX: {sql: SEX, levels: {M: Men, F: Women}}
  exact:
    config: "hypertension: {kind: exact, from: claims, columns: [DX1, DX2], values: [I10]}"
  substring:
    config: "diabetes: {kind: substring, from: claims, columns: DX1-DX2, values: E11, at: start}"
  search:
    config: "found: {kind: search, from: claims, values: [I10, J45]}"
  filter:
    config: "costly: {kind: filter, from: claims, where: PAY >= 100}"
  first:
    config: "latest: {kind: first, from: claims, by: ID, order_by: DAY desc}"
  except:
    config: |
      no_claim_before:
        kind: except
        from: people
        other: claims
        keys: ID
        window: {index: START, date: DAY, days: [-365, -1]}
  join:
    config: "both: {kind: join, from: claims, other: people, keys: ID, select: [ID, DAY, DX1, SEX]}"
  unique:
    config: "codes: {kind: unique, from: claims, columns: DX1}"
  summary:
    config: "spending: {kind: summary, from: claims, by: DX1, distinct: ID, sum: PAY}"
  sql:
    config: |
      quarters:
        kind: sql
        sql: SELECT quarter(DAY) AS quarter, count(*) AS visits FROM claims GROUP BY ALL
  transpose:
    config: "wide: {kind: transpose, from: claims, by: ID, names_from: DX1, values_from: PAY}"
  long:
    config: "long: {kind: transpose, from: claims, to: long, by: [ID, DAY], columns: DX1-DX2}"
  split:
    config: "by_sex: {kind: split, from: people, by: SEX}"
  stream:
    config: "asthma: {kind: stream, from: claims, map: 'grep ,J45,'}"
  tag:
    codes: "conditions: {file: conditions.csv, group: condition, patterns: true, ignore_dots: true}"
    config: "dx: {kind: tag, from: claims, columns: DX1-DX2, codes: conditions}"
  episodes:
    config: "spells: {kind: episodes, from: fills, start: DAY, length: SUPPLY, gap: 30}"
  months:
    config: "spans: {kind: episodes, from: enrolment, months: M1-M12, year: YEAR, covered: [1]}"
  measure:
    config: |
      history:
        kind: measure
        from: people
        index: START
        add:
          PRIOR: {count: claims, date: DAY, days: [-365, -1]}
          LAST_DX: {last: claims, column: DX1, date: DAY, days: [-365, -1]}
          PAID_AFTER: {sum: claims, column: PAY, date: DAY, days: [0, any]}
  score:
    codes: "conditions: {file: conditions.csv, group: condition, weight: points, patterns: true, ignore_dots: true}"
    config: |
      dx: {kind: tag, from: claims, columns: DX1-DX2, codes: conditions}
      history:
        kind: measure
        from: people
        index: START
        add:
          has: {any: dx, each: condition, date: DAY, days: [-365, 0]}
          SCORE: {score: dx, each: condition, date: DAY, days: [-365, 0]}
  steps:
    config: "adults: {kind: filter, from: people, by: SEX, steps: {Adult: AGE >= 18, Under 65: AGE < 65}}"
    shows: adults.attrition
  match:
    config: "pairs: {kind: match, from: cohort, cases: ARM = 'B', exact: SEX, within: {AGE: 2}, select: [match_id, is_case, ID, AGE, SEX]}"
  describe:
    config: "table1: {kind: describe, from: cohort, by: ARM, means: AGE, counts: SEX}"
  events:
    config: |
      harms:
        kind: describe
        from: events
        counts: TERM
        unit: people
        denominator: people
  rates:
    config: "table2: {kind: rates, from: cohort, by: ARM, start: START, event: EVENT, censor: END, per: 100}"
  profile:
    config: "overview: {kind: profile, from: claims, columns: [DX2, PAY], select: [column, type, missing, distinct, min, median, max, top1]}"
  correlate:
    config: "related: {kind: correlate, from: people, columns: [ID, AGE]}"
  density:
    config: "curve: {kind: density, from: costs, column: PAY, range: [0, 120], points: 5}"
  associations:
    config: "together: {kind: associations, from: claims, columns: DX1-DX2, prefix: 3}"
  mixture:
    config: "kinds: {kind: mixture, from: costs, response: PAY, components: [2], select: [component, term, estimate]}"
  spark:
    config: |
      quarters:
        kind: spark
        from: claims
        sql: SELECT quarter(DAY) AS quarter, count(*) AS visits FROM claims GROUP BY 1
