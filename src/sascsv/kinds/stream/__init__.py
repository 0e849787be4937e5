"""`stream`: a user's own programs."""
