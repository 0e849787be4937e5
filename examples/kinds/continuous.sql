-- People of the cohort who were enrolled in all three years.
SELECT ENROLID, min(AGE) AS AGE, min(SEX) AS SEX, min(REGION) AS REGION
FROM enrolment
WHERE ENROLID IN (SELECT ENROLID FROM cohort)
GROUP BY ENROLID
HAVING count(DISTINCT year(DTSTART)) = 3
ORDER BY ENROLID
