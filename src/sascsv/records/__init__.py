"""The record beside each output, and what it proves: that a file is ours, and unchanged."""
