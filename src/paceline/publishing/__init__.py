"""Pushing results and the site."""
