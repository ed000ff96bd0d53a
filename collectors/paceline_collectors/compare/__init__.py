"""Measuring two sides against each other."""
