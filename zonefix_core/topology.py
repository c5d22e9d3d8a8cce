"""Every place where a pod, NodePool, class or volume names a node label."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from zonefix_core.azure_disk import binds_lrs_at_once
from zonefix_core.documents import Json, Path, dig
from zonefix_core.selectors import POD_TERMS, VOLUME_TERMS
from zonefix_core.subject import Subject
from zonefix_core.views import NODE_POOL, POD, STORAGE_CLASS, VOLUME
from zonefix_core.zones import ZONE_KEYS

SPREADS: Path = ("spec", "topologySpreadConstraints")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class LabelUse(NamedTuple):
    path: Path  # Of the requirement, constraint or selector entry.
    key: str
    operator: str = ""  # Empty for a topologyKey.
    values: tuple[str, ...] = ()
    # The list of alternatives or preferences that it is one of. Empty if it must hold whatever else does.
    choices: Path = ()


def label_uses(subject: Subject) -> list[LabelUse]:
    view = subject.view
    if subject.target is POD:
        return [*_node_selection(view), *_topology_keys(view)]
    if subject.target is VOLUME:
        return list(_terms(view, VOLUME_TERMS, "matchExpressions"))
    if subject.target is STORAGE_CLASS:
        return list(_terms(view, ("allowedTopologies",), "matchLabelExpressions"))
    if subject.target is NODE_POOL:
        return [*_requirements(view, ("spec", "template", "spec", "requirements")), *_zone_labels(view)]
    return []


def steps_for_storage(subject: Subject, uses: list[LabelUse]) -> list[str]:
    """What else a volume or class will need once these uses name real zones, so that advice can say it at once."""
    steps = []
    is_split = subject.target is not POD and any(use.choices for use in uses)
    if is_split:
        steps.append("list the zones in one term")
    if binds_lrs_at_once(subject.view) and (is_split or any(len(use.values) > 1 for use in uses)):
        steps.append("set volumeBindingMode: WaitForFirstConsumer")
    return steps


def _zone_labels(node_pool: Json) -> Iterator[LabelUse]:
    """Karpenter takes a label of the template as a requirement."""
    for key in ZONE_KEYS:
        path = ("spec", "template", "metadata", "labels", key)
        if isinstance(value := dig(node_pool, *path), str):
            yield LabelUse(path, key, "In", (value,))


def _node_selection(pod: Json) -> Iterator[LabelUse]:
    for key, value in (dig(pod, "spec", "nodeSelector") or {}).items():
        if value is not None:
            yield LabelUse(("spec", "nodeSelector", key), key, "In", (value,))
    yield from _terms(pod, POD_TERMS, "matchExpressions")
    preferred = ("spec", "affinity", "nodeAffinity", _PREFERRED)
    for path, _ in _items(pod, preferred):
        yield from _requirements(pod, (*path, "preference", "matchExpressions"), preferred)


def _topology_keys(pod: Json) -> Iterator[LabelUse]:
    for path, spread in _items(pod, SPREADS):
        is_soft = spread.get("whenUnsatisfiable") == "ScheduleAnyway"
        yield LabelUse(path, spread.get("topologyKey") or "", choices=SPREADS if is_soft else ())
    for field in ("podAffinity", "podAntiAffinity"):
        required, preferred = ("spec", "affinity", field, _REQUIRED), ("spec", "affinity", field, _PREFERRED)
        for path, term in _items(pod, required):
            # Anti-affinity on a key that no node has forbids nothing, so another term can do its job.
            yield LabelUse(path, term.get("topologyKey") or "", choices=required if field == "podAntiAffinity" else ())
        for path, weighted in _items(pod, preferred):
            key = dig(weighted, "podAffinityTerm", "topologyKey") or ""
            yield LabelUse((*path, "podAffinityTerm"), key, choices=preferred)
    # Not a pod's field: some operators take only the key, and write the anti-affinity themselves.
    if isinstance(key := dig(pod, "spec", "affinity", "topologyKey"), str):
        yield LabelUse(("spec", "affinity", "topologyKey"), key)


def _terms(view: Json, terms: Path, field: str) -> Iterator[LabelUse]:
    choices = terms if len(dig(view, *terms) or ()) > 1 else ()
    for path, _ in _items(view, terms):
        yield from _requirements(view, (*path, field), choices)


def _requirements(view: Json, requirements: Path, choices: Path = ()) -> Iterator[LabelUse]:
    for path, each in _items(view, requirements):
        values = tuple(each.get("values") or ())
        yield LabelUse(path, each.get("key") or "", each.get("operator") or "In", values, choices)


def _items(view: Json, path: Path) -> Iterator[tuple[Path, Any]]:
    for index, item in enumerate(dig(view, *path) or ()):
        yield (*path, index), item
