"""A cluster in memory: checked, cut-down objects, and what is known to be missing from them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from zonefix_cluster import kinds
from zonefix_cluster.disks import Disks
from zonefix_cluster.kinds import Kind
from zonefix_cluster.shapes import InputError, MapOf, Reader, Required
from zonefix_core.documents import Json, dig

SNAPSHOT_VERSION = 1
POOL_KEY = "karpenter.sh/nodepool"

Version = tuple[int, int, int]

_VERSION = Reader({"zonefix": Required({"snapshot": Required(int)})})
_HEADER = Reader({"zonefix": {"listed": [str], "refused": MapOf(str)}})


def name_of(obj: Json) -> str:
    name: str = obj["metadata"]["name"]
    return name


def namespace_of(obj: Json) -> str:
    namespace: str = obj["metadata"].get("namespace", "")
    return namespace


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def claim_namespace(volume: Json) -> str:
    return dig(volume, "spec", "claimRef", "namespace") or ""


def phase_of(obj: Json) -> str:
    return obj["status"].get("phase", "") if "status" in obj else ""


def is_finished(pod: Json) -> bool:
    return phase_of(pod) in ("Succeeded", "Failed")


def is_terminating(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Json, name: str) -> Json:
    return next((each for each in dig(obj, "status", "conditions") or () if each["type"] == name), {})


def claim_name(pod: Json, volume: Json) -> str | None:
    """The claim behind an entry of a pod's `volumes`, if it has one."""
    if "ephemeral" in volume:
        return f"{name_of(pod)}-{volume.get('name')}"
    return volume["persistentVolumeClaim"]["claimName"] if "persistentVolumeClaim" in volume else None


class _Old:
    """Objects have the fields in `fields.py`, with those types and no nulls. Add them all before asking anything."""

    def __init__(self) -> None:
        self._objects: dict[str, dict[tuple[str, str], Json]] = {name: {} for name in kinds.BY_NAME}
        self.listed: set[str] = set()  # The kinds that were read in full, even if there were none.
        self.refused: dict[str, str] = {}  # Why the API server would not list a kind.
        self.disks = Disks()
        self.karpenter_version: Version | None = None  # Only if the user gave it.

    def add(self, obj: Json) -> None:
        """Keep what matters of an object, if its kind matters. Raises InputError."""
        name = obj.get("kind")
        if not isinstance(name, str):
            raise InputError("an object has no kind; this is not the output of kubectl get or zonefix snapshot")
        if (kind := kinds.BY_NAME.get(name)) is None:
            return
        version = obj.get("apiVersion")
        if isinstance(version, str) and version.rpartition("/")[0] != kind.group:
            return  # Another API's kind of the same name.
        if kind.only and dig(obj, "metadata", "name") not in kind.only:
            return
        kept = kind.read(obj)
        metadata = kept["metadata"]
        self._objects[name][metadata.get("namespace", ""), metadata["name"]] = kept

    def all(self, kind: Kind) -> Iterator[Json]:
        return iter(self._objects[kind.name].values())

    def count(self, kind: Kind) -> int:
        return len(self._objects[kind.name])

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self._objects[kind.name].get((namespace, name))

    def knows(self, kind: Kind) -> bool:
        """False if the kind was forbidden, or absent from a dump: then finding none proves nothing."""
        return kind.name not in self.refused and (kind.name in self.listed or bool(self._objects[kind.name]))

    def why_unknown(self, kind: Kind) -> str:
        refused = kind.name in self.refused
        return f"listing {kind.resource} was refused" if refused else f"the input has no {kind.resource}"

    def lacks(self, kind: Kind) -> bool:
        """Whether the kind is unknown although it was refused, or other objects show that there are some."""
        return kind.name in self._lacking

    @cached_property
    def _lacking(self) -> set[str]:
        signs: dict[str, Callable[[], bool]] = {
            kinds.NODE.name: lambda: True,
            kinds.CLAIM.name: lambda: bool(self.pods_by_claim),
            kinds.VOLUME.name: lambda: any(dig(each, "spec", "volumeName") for each in self.all(kinds.CLAIM)),
            kinds.NODE_POOL.name: lambda: any(POOL_KEY in labels_of(each) for each in self.all(kinds.NODE)),
        }
        absent = {name for name, sign in signs.items() if not self.knows(kinds.BY_NAME[name]) and sign()}
        return absent | self.refused.keys()

    @cached_property
    def pods_by_claim(self) -> dict[tuple[str, str], list[Json]]:
        """The unfinished pods that use each claim, by its namespace and name."""
        users: dict[tuple[str, str], list[Json]] = {}
        for pod in self.all(kinds.POD):
            for volume in pod["spec"].get("volumes", ()):
                if (name := claim_name(pod, volume)) and not is_finished(pod):
                    users.setdefault((namespace_of(pod), name), []).append(pod)
        return users

    def pods_using(self, volume: Json) -> list[Json]:
        """The unfinished pods, scheduled or not, that use the claim that a volume is bound to."""
        claim = dig(volume, "spec", "claimRef") or {}
        return self.pods_by_claim.get((claim.get("namespace", ""), claim.get("name", "")), [])

    @cached_property
    def _attachments(self) -> dict[str, list[Json]]:
        by_volume: dict[str, list[Json]] = {}
        for each in self.all(kinds.ATTACHMENT):
            by_volume.setdefault(dig(each, "spec", "source", "persistentVolumeName"), []).append(each)
        return by_volume

    def attachments_of(self, volume: Json) -> list[Json]:
        return self._attachments.get(name_of(volume), [])

    def snapshot_header(self) -> Json:
        return {"snapshot": SNAPSHOT_VERSION, "listed": sorted(self.listed), "refused": self.refused}

    def read_snapshot_header(self, document: Json) -> None:
        version = _VERSION.read(document)["zonefix"]["snapshot"]
        if version != SNAPSHOT_VERSION:
            advice = "; upgrade zonefix" if version > SNAPSHOT_VERSION else ""
            raise InputError(f"this snapshot has format {version}, and this zonefix reads {SNAPSHOT_VERSION}{advice}")
        header = _HEADER.read(document)["zonefix"]
        self.listed.update(header.get("listed", ()))
        self.refused.update((name, why) for name, why in header.get("refused", {}).items() if name in kinds.BY_NAME)


if TYPE_CHECKING:
    Cluster = _Old
else:
    from zonefix_cluster.snapshot.cluster import Cluster  # noqa: F401
