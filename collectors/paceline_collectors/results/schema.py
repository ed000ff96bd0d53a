"""Prints the result format's JSON Schema."""

import json

import msgspec

from .format import Run

if __name__ == "__main__":
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | msgspec.json.schema(Run), indent=1))
