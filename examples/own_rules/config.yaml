input: ../data
user:
  codes: ["5853", N183]

codes:
  kidney: results/codes.txt

queries:
  visits: {kind: exact, from: "outp_*", columns: DX1, codes: kidney}
  cohort: {kind: unique, from: visits, columns: ENROLID}
