"""The parameters of an asv benchmark, alike whether it is measured or imported."""

import re

from ..results.privacy import without_secrets


def keys(names: list[str], count: int) -> list[str]:
    is_named = len(names) == len(set(names)) == count
    return names if is_named else [f"param{number + 1}" for number in range(count)]


def parameter(text: object) -> str | int:
    """asv keeps each value's repr."""
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", without_secrets(str(text)))
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
        return int(text)
    quoted = re.fullmatch(r"u?'([A-Za-z_][^']*)'", text)
    return quoted[1] if quoted and quoted[1] not in ("True", "False", "None") else text
