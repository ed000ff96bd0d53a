"""Patterns in users' text."""

import re
from fnmatch import fnmatchcase

# What a terminal would obey or XML refuses, and every line break but the plain one.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special: series names are full of brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def printable(text: str, stand_in: str = "\ufffd") -> str:
    """Without control characters, other than tabs and newlines."""
    return _CONTROL.sub(stand_in, text)
