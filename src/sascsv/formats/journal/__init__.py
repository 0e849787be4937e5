"""Tables as a journal prints them: one model, and a module with `write` for each format."""

JOURNAL_FORMATS = ("docx", "html", "tex")
