"""What became of a study: its status, its findings and its page."""
