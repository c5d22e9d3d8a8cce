from typing import cast

from zonefix_core.documents import Json, dig, quote
from zonefix_core.edits import Edit
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import pod, required, term
from zonefix_core.selectors import NAME_FIELD, POD_TERMS, pod_terms, requiring, with_requirement
from zonefix_core.subject import Extent, Subject
from zonefix_core.views import POD, Owner, Pod

_PATH = ("spec", "nodeName")
_MIRROR = "kubernetes.io/config.mirror"
_MANAGED_BY = "app.kubernetes.io/managed-by"


def check(new: Pod, old: Pod | None) -> Finding | None:
    node = dig(new, *_PATH)
    if not node or _is_left_alone(new):
        return None
    that_node = requiring(NAME_FIELD, node)
    edits = Edit(_PATH, None), Edit(POD_TERMS, with_requirement(pod_terms(new), "matchFields", that_node))
    return Finding(_PATH, f"nodeName {quote(node)} skips the scheduler, so a sick node fails pod after pod", edits)


def inspect(subject: Subject) -> Finding | None:
    finding = check(cast(Pod, subject.view), None)
    if finding and subject.extent is Extent.PATCH:
        # Terms in a patch replace those of its base, which it doesn't show.
        return finding._replace(edits=(), remedy="pin it with node affinity on metadata.name, in each required term")
    return finding


def _is_left_alone(new: Pod) -> bool:
    metadata, spec = new.get("metadata") or {}, new.get("spec") or {}
    return bool(
        metadata.get("namespace") == "kube-system"
        or _MIRROR in (metadata.get("annotations") or ())
        or dig(metadata, "labels", _MANAGED_BY) == "kubectl-debug"
        or any(map(_pins_on_purpose, metadata.get("ownerReferences") or ()))
        or (spec.get("priorityClassName") or "").startswith("system-")
        or (spec.get("schedulerName") or "default-scheduler") != "default-scheduler"
        or spec.get("schedulingGates")
    )


def _pins_on_purpose(owner: Owner) -> bool:
    group = (owner.get("apiVersion") or "").partition("/")[0]
    return owner.get("kind") in ("Node", "DaemonSet") or group == "velero.io"


def _pinned(metadata: Json | None = None, **spec: object) -> Json:
    return pod(metadata, nodeName="aks-apps-0", **spec)


def _owned_by(api_version: str, kind: str) -> Json:
    return _pinned({"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": "owner", "uid": "1"}]})


_SKIPS = 'nodeName "aks-apps-0" skips the scheduler, so a sick node fails pod after pod'

RULE = Rule(
    id="pod-node-name",
    target=POD,
    summary="A pod created with spec.nodeName",
    why=(
        "A pod that names its node never meets the scheduler. If the node is full or sick, the kubelet rejects the "
        "pod and its controller makes another, without end. Its WaitForFirstConsumer claims never bind either. "
        "Pinned by node affinity instead, it waits as one Pending pod."
    ),
    remedy="pin it with node affinity on metadata.name (zonefix check --print-fixed)",
    fixed="pinned it with node affinity instead; do the same in its manifest",
    modes=(Mode.WARN, Mode.FIX, Mode.DENY),
    prefilter="has(object.spec.nodeName) && object.spec.nodeName != ''",
    applies_to_stored=False,  # Every scheduled pod has a nodeName.
    check=check,
    inspect=inspect,
    details=(
        "The fix removes `nodeName` and adds `matchFields: metadata.name In [that node]` to every non-empty required "
        "term, or as the only term. It goes by name because a node's hostname label can differ from its name.\n\n"
        "The fix has two costs. The pod now obeys taints and cordons, so it may need tolerations. And a pod's spec is "
        "immutable, so applying the original manifest of a rewritten bare Pod again can be refused."
    ),
    examples=(
        Example("A pod that names its node", _pinned(), _SKIPS),
        Example(
            "A pod with required terms of its own",
            _pinned(affinity=required(term("linux", key="kubernetes.io/os"), {})),
            _SKIPS,
        ),
        Example("A mirror pod", _pinned({"annotations": {_MIRROR: "hash"}})),
        Example("A pod owned by a Node", _owned_by("v1", "Node")),
        Example("A pod owned by a DaemonSet", _owned_by("apps/v1", "DaemonSet")),
        Example("A pod owned by a `velero.io` object", _owned_by("velero.io/v2alpha1", "DataUpload")),
        Example("A `kubectl debug node` pod", _pinned({"labels": {_MANAGED_BY: "kubectl-debug"}})),
        Example("A pod with a `system-*` priority class", _pinned(priorityClassName="system-node-critical")),
        Example("Another scheduler's pod", _pinned(schedulerName="volcano")),
        Example("A pod with scheduling gates", _pinned(schedulingGates=[{"name": "example.com/quota"}])),
        Example("A pod in `kube-system`", _pinned({"namespace": "kube-system"})),
    ),
)
