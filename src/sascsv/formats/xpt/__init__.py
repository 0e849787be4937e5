"""SAS transport files."""
