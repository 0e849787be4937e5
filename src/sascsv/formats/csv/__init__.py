"""CSV and TSV. Input is ours, typed by its record, or anyone's, typed by all of its rows."""
