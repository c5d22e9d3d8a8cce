"""Proving that an installed webhook works. It fails open, so nothing else would show that it doesn't."""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    status: str  # ok, failed, skipped, or unknown if the cluster wouldn't let us try.
    cause: str = ""
    message: str = ""
    milliseconds: float | None = None
