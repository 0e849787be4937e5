"""What every other package may use: columns, options, errors, files and threads."""
