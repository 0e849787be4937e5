"""Fixed-width text, which a SAS program describes."""
