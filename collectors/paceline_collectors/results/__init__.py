"""The result format, and where runs are kept."""
