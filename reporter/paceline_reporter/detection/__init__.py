"""Finds changes. Its modules are pure functions of arrays."""
