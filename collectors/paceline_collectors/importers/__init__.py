"""Readers for the files that other benchmark tools write."""
