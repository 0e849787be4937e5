"""The kinds that look for codes: `exact`, `substring`, `tag` and `search`."""
