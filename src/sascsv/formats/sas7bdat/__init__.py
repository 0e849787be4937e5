"""The SAS7BDAT file format: metadata in Python, rows through the kernel."""
