"""What pods request and what nodes have left, counted as kube-scheduler counts it."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

from zonefix_core.documents import Json, dig

Amounts = dict[str, int]  # In thousandths, so that sums are exact.

_QUANTITY = re.compile(r"(.*?)([KMGTPE]i|[numkMGTPE])?")
_SUFFIXES: dict[str | None, Fraction] = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate((*"num", None, *"kMGTPE"), -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}
_ONE_POD = 1000


@lru_cache(maxsize=4096)
def thousandths(quantity: str | float) -> int:
    match = _QUANTITY.fullmatch(str(quantity))
    return math.ceil(Fraction(match[1]) * _SUFFIXES[match[2]] * 1000) if match else 0


def amounts(quantities: Mapping[str, str | float] | None) -> Amounts:
    return {name: thousandths(quantity) for name, quantity in (quantities or {}).items()}


def _add(total: Amounts, container: Json) -> Amounts:
    if (resources := container.get("resources")) and "requests" in resources:
        for name, quantity in resources["requests"].items():
            total[name] = total.get(name, 0) + thousandths(quantity)
    return total


def requests(pod: Json) -> Amounts:
    spec = pod["spec"]
    total: Amounts = {"pods": _ONE_POD}
    peaks = []
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":  # A sidecar keeps running beside all that follows it.
            _add(total, container)
        else:
            peaks.append(_add(dict(total), container))
    for container in spec.get("containers", ()):
        _add(total, container)
    for peak in peaks:
        total.update({name: amount for name, amount in peak.items() if amount > total.get(name, 0)})
    if "resources" in spec:
        total.update(_add({}, spec))
    return _add(total, {"resources": {"requests": spec["overhead"]}}) if "overhead" in spec else total


def summed(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def free(node: Json, pods: Iterable[Json]) -> Amounts | None:
    """What is left on a node, or None if the input doesn't give its size."""
    if not (size := amounts(dig(node, "status", "allocatable"))):
        return None
    used = summed(map(requests, pods))
    return {name: amount - used.get(name, 0) for name, amount in size.items()}


def short_of(wanted: Amounts, left: Amounts | None) -> list[str]:
    """The resources of which too little is left."""
    return [] if left is None else [name for name, amount in wanted.items() if amount and amount > left.get(name, 0)]
