"""Whether a tool keeps a manifest of a volume somewhere, and would apply it again."""

import json
from collections.abc import Mapping
from typing import Any

from zonefix_core.documents import dig
from zonefix_core.selectors import volume_terms

KUBECTL = "kubectl apply"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Each tool's labels or annotations, then its field managers. Flux and Argo CD may use Helm or kubectl, so they lead.
_MARKS = {
    "Flux": ({"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}, {"kustomize-controller"}),
    "Argo CD": ({"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"}, {"argocd-controller"}),
    "Helm": ({"meta.helm.sh/release-name"}, {"helm"}),
    KUBECTL: ({_LAST_APPLIED}, {"kubectl", "kubectl-client-side-apply"}),
}


def managed_by(volume: Mapping[str, Any]) -> str | None:
    """One of "Flux", "Argo CD", "Helm" and "kubectl apply", or None. The volume may be whole or from a snapshot."""
    if "zonefix" in volume:
        recorded: str | None = volume["zonefix"].get("managedBy")
        return recorded
    metadata = volume["metadata"]
    labels = metadata.get("labels") or {}
    keys = {*labels, *(metadata.get("annotations") or ())}
    managers = {
        each.get("manager")
        for each in metadata.get("managedFields") or ()
        # Plain "kubectl" is a server-side apply, unless an old kubectl edited the object.
        if each.get("manager") != "kubectl" or each.get("operation") == "Apply"
    }
    if labels.get("app.kubernetes.io/managed-by") == "Helm":
        managers.add("helm")
    for tool, (marks, names) in _MARKS.items():
        if not (keys.isdisjoint(marks) and managers.isdisjoint(names)):
            return tool
    return None


def manifest_is_merged(volume: Mapping[str, Any]) -> bool:
    """Whether the manifest that was last applied is known to have the affinity that the volume has."""
    if "zonefix" in volume:
        return bool(volume["zonefix"].get("manifestIsMerged"))
    try:
        manifest = json.loads(dig(volume, "metadata", "annotations", _LAST_APPLIED) or "")
    except (ValueError, RecursionError):
        return False
    return volume_terms(manifest) == volume_terms(volume)
