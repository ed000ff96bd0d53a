"""Name patterns. Only `*` is special: series names are full of brackets."""

from fnmatch import fnmatchcase


def matches(pattern: str, name: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
