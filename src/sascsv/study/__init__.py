"""The steps that follow from a config."""
