"""The SQL that users write: parsed, guarded and made repeatable."""
