"""Findings and comparisons as text."""
