"""A study's config, and the datasets and paths that follow from it."""
