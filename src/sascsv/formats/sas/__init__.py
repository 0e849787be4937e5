"""SAS7BDAT as a source and as an output. The format itself is in `formats.sas7bdat`."""
