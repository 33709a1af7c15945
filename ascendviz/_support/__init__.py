"""Plumbing that the rest of the library shares. None of it is public."""
