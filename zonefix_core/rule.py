"""What a rule is. Endpoints, `check`, match conditions, the reference and tests all derive from it."""

from collections.abc import Callable
from enum import StrEnum
from typing import Generic, NamedTuple

from zonefix_core.documents import Json, Path
from zonefix_core.edits import Edit
from zonefix_core.views import Target, View


class Mode(StrEnum):
    FIX = "fix"
    WARN = "warn"
    DENY = "deny"
    OFF = "off"


class Finding(NamedTuple):
    path: Path  # The offending field.
    message: str  # What is wrong, quoting the offending value.
    edits: tuple[Edit, ...] = ()  # Empty if there is no safe fix.
    remedy: str = ""  # In place of the rule's own.
    refusable: bool = True  # False if even `deny` only warns.


class Example(NamedTuple):
    title: str
    object: Json
    message: str | None = None  # None if the rule must leave the object alone.
    old: Json | None = None  # Makes it an UPDATE.


class Rule(NamedTuple, Generic[View]):
    id: str
    target: Target[View]
    summary: str
    why: str
    remedy: str  # Short, since it ends every warning.
    modes: tuple[Mode, ...]  # The default first. Any rule can also be off.
    # Takes the object and, on UPDATE, the stored one.
    check: Callable[[View, View | None], Finding | None]
    examples: tuple[Example, ...]
    # CEL that lets through at least everything that `check` fires on. An expression that errors skips
    # the webhook silently, so guard each optional field with has(). Without one, the rule is advice
    # for `check` and `scan`, and takes no part in admission.
    prefilter: str = ""
    operations: tuple[str, ...] = ("CREATE",)
    fixed: str = ""  # What the fix did, and what to do next.
    applies_to_stored: bool = True
    details: str = ""  # Markdown for the reference.

    @property
    def severity(self) -> str:
        return "warning" if self.prefilter else "info"
