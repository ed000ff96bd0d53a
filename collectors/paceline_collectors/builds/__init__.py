"""Checking commits out and building them."""
