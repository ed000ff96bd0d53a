"""Judging and showing results."""
