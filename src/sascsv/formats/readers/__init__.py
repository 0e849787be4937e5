"""One module per extension (csv_gz for .csv.gz). Each has an `open_source`."""
