"""The files of Stata and SPSS, which pyreadstat writes from a table in memory."""
