"""Turns a config and a delivery into a plan. Nothing here writes to the study."""
