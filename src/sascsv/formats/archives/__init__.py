"""Inputs inside archives."""
