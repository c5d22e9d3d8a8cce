"""Walking the lists in which Kubernetes objects come: `List`, typed ones such as `PodList`, and plain arrays."""

from collections.abc import Callable, Iterator
from typing import Any

from zonefix_core.documents import Json, Path, dig


def objects_in(value: Any) -> Iterator[tuple[Path, Json]]:
    """The mappings in a document that may be objects, each with its place: itself, or the items of its lists."""
    return ((path, entry) for path, entry in entries_in(value) if isinstance(entry, dict))


def entries_in(
    value: Any, path: Path = (), on_list: Callable[[Json], None] | None = None
) -> Iterator[tuple[Path, Any]]:
    """Whatever stands where an object should, mapping or not. `on_list` gets each list before its items come."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from entries_in(item, (*path, index), on_list)
    elif is_list(value):
        if on_list:
            on_list(value)
        # The API server names the kind of a typed list's items only on the list.
        implied = {"apiVersion": value.get("apiVersion"), "kind": item_kind(value)}
        for place, item in entries_in(value["items"] or [], (*path, "items"), on_list):
            if implied["kind"] and isinstance(item, dict) and not item.get("kind"):
                yield place, item | implied
            else:
                yield place, item
    else:
        yield path, value


def is_list(value: Any) -> bool:
    if not isinstance(value, dict) or "items" not in value or not isinstance(value["items"], list | None):
        return False
    kind = value.get("kind")
    # A list has no name, unlike a custom resource whose kind merely ends in "List".
    return isinstance(kind, str) and kind.endswith("List") and not dig(value, "metadata", "name")


def item_kind(a_list: Json) -> str:
    """The kind of a typed list's items. Empty for `List`, whose items name their own."""
    kind: str = a_list["kind"]
    return kind.removesuffix("List")
