"""Measuring one commit."""
