"""Plumbing that has nothing to do with the chip."""
