from collections.abc import Mapping
from typing import Any

from zonefix_core.documents import Json, dig, quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import deployment, zone_spread
from zonefix_core.selectors import requiring, satisfies
from zonefix_core.subject import Extent, Subject
from zonefix_core.topology import SPREADS
from zonefix_core.views import POD

# Controllers add these to a pod, so its template doesn't show them.
_ADDED_LABELS = (
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/controller-uid",
)


def inspect(subject: Subject) -> Finding | None:
    labels = dig(subject.view, "metadata", "labels")
    # A template with no labels at all gets them elsewhere, say from Kustomize.
    if subject.extent is not Extent.WHOLE or subject.is_single or not labels:
        return None
    for index, spread in enumerate(dig(subject.view, *SPREADS) or ()):
        if fault := _fault(spread, labels, subject.added_labels):
            message = f"its spread over {quote(spread.get('topologyKey') or '')} {fault}"
            return Finding((*SPREADS, index, "labelSelector"), message)
    return None


def _fault(spread: Json, labels: Mapping[str, str], added: frozenset[str]) -> str:
    selector = spread.get("labelSelector")
    if selector is None:
        return "has no labelSelector, so it counts no pod"
    requirements = [requiring(key, value) for key, value in (selector.get("matchLabels") or {}).items()]
    requirements += selector.get("matchExpressions") or ()
    if not requirements and not spread.get("matchLabelKeys"):
        return "has an empty labelSelector, so it counts no pod"
    for requirement in requirements:
        key = requirement.get("key") or ""
        if key in added or key in _ADDED_LABELS:
            continue
        if not satisfies(labels.get(key), requirement):
            own = "they have no such label" if labels.get(key) is None else f"theirs is {quote(labels[key])}"
            return f"counts none of its own pods: it selects by {quote(key)}, and {own}"
    return ""


def _spreading(replicas: int = 3, **fields: Any) -> Json:
    return deployment(replicas, topologySpreadConstraints=[zone_spread(**fields)])


_ITS_SPREAD = 'its spread over "topology.kubernetes.io/zone"'
_OTHER = {"matchLabels": {"app": "api"}}

RULE = Rule(
    id="spread-selects-nothing",
    target=POD,
    summary="A spread that doesn't count the workload's own pods",
    why=(
        "A spread evens out the pods that its labelSelector picks. If those aren't the workload's own, placing a "
        "replica changes no count, and every replica may land in one zone."
    ),
    remedy="make the spread's labelSelector match the labels of the pod template",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    inspect=inspect,
    details="It judges only a full pod template that has labels, since an operator may add its own.",
    examples=(
        Example(
            "A selector copied from another workload",
            _spreading(labelSelector=_OTHER),
            f'{_ITS_SPREAD} counts none of its own pods: it selects by "app", and theirs is "web"',
        ),
        Example(
            "No selector", _spreading(labelSelector=None), f"{_ITS_SPREAD} has no labelSelector, so it counts no pod"
        ),
        Example(
            "An empty selector",
            _spreading(labelSelector={}),
            f"{_ITS_SPREAD} has an empty labelSelector, so it counts no pod",
        ),
        Example("A selector that matches", _spreading()),
        Example("An empty selector with `matchLabelKeys`", _spreading(labelSelector={}, matchLabelKeys=["app"])),
        Example(
            "A selector on a label that the controller adds",
            _spreading(labelSelector={"matchExpressions": [{"key": "pod-template-hash", "operator": "Exists"}]}),
        ),
        Example("One replica that nothing scales", _spreading(1, labelSelector=_OTHER)),
    ),
)
