"""Finds changes. All modules but `verdicts` are pure functions of arrays."""
