"""Reading and quoting parts of plain JSON objects."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

Json = dict[str, Any]
Path = tuple[str | int, ...]

_LONGEST_LABEL_VALUE = 63
_MOST_QUOTED = 4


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


def quote_all(values: Sequence[str]) -> str:
    """Two or more values, as in `"a", "b" and "c"`. A long list ends in a count."""
    parts = [quote(value) for value in values[:_MOST_QUOTED]]
    if len(values) > _MOST_QUOTED:
        parts.append(f"{len(values) - _MOST_QUOTED} more")
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
