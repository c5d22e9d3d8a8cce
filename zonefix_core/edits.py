"""Turning a rule's edits into JSON patch operations, and proving that they apply."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jsonpatch

from zonefix_core.documents import Json, Path


class Edit(NamedTuple):
    """Set the field at `path`, making any missing parents, or remove it if `value` is None."""

    path: Path
    value: Any


def apply_edits(obj: Json, edits: Iterable[Edit]) -> tuple[Json, list[Json]]:
    """The edited object and the patch that makes it. `obj` itself is left as it was.

    The API server refuses an object whose patch won't apply, whatever the failure policy. Here such a
    patch raises instead, which fails open.
    """
    patch = []
    for edit in edits:
        obj, existing = _copy_parents(obj, edit.path)
        operation = _operation(edit, existing)
        obj = jsonpatch.JsonPatch.operations[operation["op"]](operation).apply(obj)
        patch.append(operation)
    return obj, patch


def _copy_parents(obj: Json, path: Path) -> tuple[Json, int]:
    """A copy that shares all but the parents of `path`, and how many of those parents exist.

    A deep copy would make each edit cost as much as the largest pod.
    """
    root = dict(obj)
    parent: Any = root
    for depth, step in enumerate(path[:-1]):
        child = parent[step] if isinstance(step, int) else parent.get(step)
        if child is None:
            return root, depth
        parent[step] = child.copy()
        parent = parent[step]
    return root, len(path) - 1


def _operation(edit: Edit, existing_parents: int) -> Json:
    if edit.value is None:
        return {"op": "remove", "path": _pointer(edit.path)}
    value = edit.value
    for step in reversed(edit.path[existing_parents + 1 :]):
        value = {step: value}
    return {"op": "add", "path": _pointer(edit.path[: existing_parents + 1]), "value": value}


def _pointer(path: Path) -> str:
    return "".join(["/" + str(step).replace("~", "~0").replace("/", "~1") for step in path])
