"""How a rule asks about objects other than the one that it judges."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Protocol

from zonefix_core.documents import Json, dig

_DEFAULT_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_STORAGE_KINDS = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass")
_AUTOSCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject", "HTTPScaledObject")


class Lookup(Protocol):
    """An answer of None, False or nothing means "the input doesn't show it", never "there is none"."""

    def find(self, kind: str, name: str, namespace: str = "") -> Json | None:
        """A PersistentVolumeClaim, PersistentVolume or StorageClass."""

    def default_class(self) -> Json | None:
        """The StorageClass of a claim that names none."""

    def is_autoscaled(self, workload: Json) -> bool:
        """Whether something may change the workload's replicas."""

    def node_label_values(self, key: str) -> Collection[str]:
        """The values that nodes have, or will have, under a label key."""


class Inventory:
    """A lookup over manifests. What it doesn't hold, it asks of `wider`."""

    def __init__(self, objects: Iterable[Json] = (), wider: Lookup | None = None) -> None:
        self._wider = wider
        # For each kind and name, then each namespace. None marks a name that has two different meanings.
        self._storage: dict[tuple[str, str], dict[str, Json | None]] = defaultdict(dict)
        self._default_classes: set[str] = set()
        self._autoscaled: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._node_labels: dict[str, set[str]] = defaultdict(set)
        for obj in objects:
            self.add(obj)

    def add(self, obj: Json) -> None:
        kind, name, namespace = _identity(obj)
        if kind in _STORAGE_KINDS:
            namesakes = self._storage[kind, name]
            if namespace in namesakes and _meaning(namesakes[namespace]) != _meaning(obj):
                namesakes[namespace] = None
            else:
                namesakes[namespace] = obj
            if kind == "StorageClass" and any(
                dig(obj, "metadata", "annotations", key) == "true" for key in _DEFAULT_MARKS
            ):
                self._default_classes.add(name)
        elif kind in _AUTOSCALER_KINDS:
            target = dig(obj, "spec", "scaleTargetRef")
            self._autoscaled[str(dig(target, "kind") or "Deployment"), str(dig(target, "name"))].add(namespace)
        elif kind in ("Node", "NodePool"):
            labels = dig(obj if kind == "Node" else dig(obj, "spec", "template"), "metadata", "labels")
            if isinstance(labels, dict):
                for key, value in labels.items():
                    self._node_labels[key].add(str(value))

    def find(self, kind: str, name: str, namespace: str = "") -> Json | None:
        namesakes = self._storage.get((kind, name))
        if namesakes and namespace in namesakes:
            return namesakes[namespace]
        # A manifest with no namespace gets one when it is applied, so it may be in any.
        if namesakes and "" in namesakes:
            return namesakes[""]
        return self._wider.find(kind, name, namespace) if self._wider else None

    def default_class(self) -> Json | None:
        if len(self._default_classes) == 1:
            return self.find("StorageClass", *self._default_classes)
        return self._wider.default_class() if self._wider else None

    def is_autoscaled(self, workload: Json) -> bool:
        kind, name, namespace = _identity(workload)
        namespaces = self._autoscaled.get((kind, name))
        if namespaces and (not namespace or namespace in namespaces or "" in namespaces):
            return True
        return self._wider is not None and self._wider.is_autoscaled(workload)

    def node_label_values(self, key: str) -> Collection[str]:
        wider = self._wider.node_label_values(key) if self._wider else ()
        return wider or self._node_labels.get(key, ())


def _identity(obj: Json) -> tuple[str, str, str]:
    kind = str(obj.get("kind"))
    namespace = "" if kind in ("PersistentVolume", "StorageClass") else dig(obj, "metadata", "namespace")
    return kind, str(dig(obj, "metadata", "name")), str(namespace or "")


def _meaning(obj: Json | None) -> list[object]:
    """What rules ask of it. A repository often has one copy for each cluster, which differ only in size or SKU."""
    claim = [dig(obj, "spec", field) for field in ("accessModes", "storageClassName", "volumeName")]
    volume = [dig(obj, "spec", "csi", "driver"), dig(obj, "spec", "azureDisk") is None]
    return [obj is None, dig(obj, "provisioner"), *claim, *volume]
