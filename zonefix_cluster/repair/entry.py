"""The stored form of a journal entry. Every later release must be able to read it."""

import re
from typing import NamedTuple

from zonefix_cluster import kinds
from zonefix_cluster.disks import disk_id
from zonefix_cluster.repair.change import Change, State, affinity
from zonefix_cluster.repair.plan import Action
from zonefix_cluster.shapes import InputError, MapOf, Reader, Required
from zonefix_core.documents import Json, dig
from zonefix_core.views import VOLUME, UnreadableError

JOURNAL_VERSION = 1

_VERSION = Reader({"version": Required(int)})
_CHANGE = {
    **dict.fromkeys(("id", "action", "state", "created_uid"), Required(str)),
    "undo": Required(bool),
    "terms": Required([{}]),
    "annotations": Required(MapOf(str)),
    **dict.fromkeys(
        ("original", "latest"),
        Required({"metadata": Required({"uid": Required(str), "managedFields": [{"subresource": str}]})}),
    ),
}
_ENTRY = Reader({"cluster": Required(str), "name": Required(str), "changes": Required([_CHANGE])})


class Entry(NamedTuple):
    """One file of the journal: all that was done to one volume."""

    cluster: str  # The uid of its kube-system namespace.
    name: str
    changes: list[Change]

    def to_json(self) -> Json:
        return {"version": JOURNAL_VERSION, **self._asdict(), "changes": [each._asdict() for each in self.changes]}

    @classmethod
    def from_json(cls, document: Json) -> "Entry":
        """Raises InputError."""
        if (version := _VERSION.read(document)["version"]) != JOURNAL_VERSION:
            raise InputError(f"it has format {version}, and this zonefix reads {JOURNAL_VERSION}")
        _ENTRY.read(document)
        name = document["name"]
        if not re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,252}", name):
            raise InputError("name is not a volume's name")
        return cls(document["cluster"], name, [_read_change(each, name) for each in document["changes"]])


def _read_change(fields: Json, name: str) -> Change:
    change = Change(*(fields[each] for each in Change._fields))
    if change.action not in (Action.EDIT, Action.REPLACE) or change.state not in list(State):
        raise InputError("a change has an unknown action or state")
    for volume in (change.original, change.latest):
        kinds.VOLUME.read(volume)
        if dig(volume, "metadata", "name") != name or not disk_id(volume) or _has_null(volume):
            raise InputError(f"a change does not hold volume {name} as an API server gives it")
    try:
        VOLUME.read({"spec": {"nodeAffinity": affinity(change.terms)}})
    except UnreadableError:
        raise InputError("a change's terms are not node selector terms") from None
    return change._replace(action=Action(change.action), state=State(change.state))


def _has_null(volume: Json) -> bool:
    """Only where a repair looks. Deeper down, a null may be what a later Kubernetes really gives."""
    return None in (*volume["metadata"].values(), *volume["spec"].values())
