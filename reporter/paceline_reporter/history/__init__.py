"""Stored runs, as matrices in commit order."""
