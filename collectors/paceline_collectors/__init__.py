"""Measuring and storing results.

Imports here are relative: a worker loads this package under a private name, so that the commit
it measures can be one of Paceline's own.
"""
