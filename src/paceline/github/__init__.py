"""GitHub's REST API, and its Actions."""
