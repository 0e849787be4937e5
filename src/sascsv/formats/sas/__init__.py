"""SAS7BDAT as a source and as an output. `sascsv.sas7bdat` knows its bytes."""
