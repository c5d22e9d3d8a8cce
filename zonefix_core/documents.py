"""Reading and quoting parts of plain JSON objects."""

import json
from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]
Path = tuple[str | int, ...]

_LONGEST_LABEL_VALUE = 63


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None if any step is missing, null or of another type."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def dotted(path: Iterable[str | int]) -> str:
    """A path as people write it: `spec.volumes[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def quote(value: str) -> str:
    """A user's value as one short line of ASCII in quotes, safe in a message."""
    return json.dumps(clip(value, _LONGEST_LABEL_VALUE))
