"""Finding pods' placement in custom resources, whose schemas are unknown.

Operators copy the names of a pod's fields, so those names are looked for at any depth.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from zonefix_core.documents import Json, Path, dig
from zonefix_core.views import POD, UnreadableError

_PLACEMENT_FIELDS = ("topologySpreadConstraints", "affinity", "nodeSelector")
_REPLICA_FIELDS = ("replicas", "replicaCount", "instances", "count")
# Steps that lead from a number of replicas to their pod, and not on to some other component.
_WRAPPERS = ("spec", "template", "podTemplate", "podSpec", "pod", "override", "statefulSet", "deployment")
_AUTOSCALING_FIELDS = ("autoscaling", "autoScaling", "hpa", "keda")
# These hold patterns for other objects to match, and make no pod.
_POLICY_GROUPS = ("kyverno.io", "constraints.gatekeeper.sh")


class Placement(NamedTuple):
    path: Path  # Of the mapping that holds the fields.
    template: Json  # As a pod template.
    is_whole: bool  # Whether it is a full template, as in a Deployment.


def is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io") and group not in _POLICY_GROUPS


def placements(obj: Json) -> Iterator[Placement]:
    template = dig(obj, "spec", "template")
    if dig(obj, "spec", "selector") and dig(template, "spec", "containers") and _is_pod(template):
        yield Placement(("spec", "template", "spec"), template, is_whole=True)
        return
    for key, value in obj.items():
        if key not in ("metadata", "status"):
            yield from _search(value, (key,))


def _search(value: Any, path: Path) -> Iterator[Placement]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _search(item, (*path, index))
    elif isinstance(value, dict):
        # A field of another shape only shares the name, as does a nodeSelector with matchLabels.
        written = {key: _as_text(value[key]) for key in _PLACEMENT_FIELDS if value.get(key)}
        spec = {key: field for key, field in written.items() if _is_pod({"spec": {key: field}})}
        selector = dig(spec, "affinity", "nodeSelector")  # Where CloudNativePG keeps it.
        if selector and _is_pod({"spec": {"nodeSelector": selector}}):
            spec.setdefault("nodeSelector", selector)
        if isinstance(rack_key := dig(value, "rack", "topologyKey"), str):  # Strimzi's way to spread.
            yield Placement((*path, "rack"), {"spec": {"affinity": {"topologyKey": rack_key}}}, is_whole=False)
        if spec:
            yield Placement(path, {"spec": spec}, is_whole=False)
        for key, child in value.items():
            if key not in spec:
                yield from _search(child, (*path, key))


def _as_text(value: Any) -> Any:
    """With numbers and booleans as text, since a chart or an operator may put the quotes round them."""
    if isinstance(value, dict):
        return {key: _as_text(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_as_text(child) for child in value]
    return str(value).lower() if isinstance(value, int | float) else value


def _is_pod(template: Json) -> bool:
    try:
        POD.read(template)
    except UnreadableError:
        return False
    return True


def replicas_of(obj: Json, path: Path) -> int | None:
    """How many pods are made from the spec at `path`, if the object says so and doesn't scale them itself."""
    while path:
        holder = dig(obj, *path)
        if any(_is_on(dig(holder, field)) for field in _AUTOSCALING_FIELDS) or dig(holder, "shards") not in (None, 1):
            return None
        for field in _REPLICA_FIELDS:
            if type(count := dig(holder, field)) is int:
                return count
        if path[-1] not in _WRAPPERS:
            break
        path = path[:-1]
    return None


def _is_on(setting: Any) -> bool:
    return bool(setting) and dig(setting, "enabled") is not False
