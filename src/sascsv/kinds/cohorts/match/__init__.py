"""`match`: cases and their controls."""
