"""Datasets as tables in SQL."""
