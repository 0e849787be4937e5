"""Arrays of values as SAS stores them: numbers, text and their labels."""
