"""Running the rules on a manifest or a stored object, outside admission."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from zonefix_core.documents import Json, Path, dig
from zonefix_core.edits import Edit, apply_edits
from zonefix_core.engine import is_skipped
from zonefix_core.policy import Policy
from zonefix_core.rule import Finding, Rule
from zonefix_core.views import POD, UnreadableError

_TEMPLATE: Path = ("spec", "template")
_POD_TEMPLATES: dict[tuple[str, str], Path] = {
    ("", "PodTemplate"): ("template",),
    ("", "ReplicationController"): _TEMPLATE,
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    ("apps", "StatefulSet"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
    ("batch", "Job"): _TEMPLATE,
}


class Report(NamedTuple):
    """A finding as `check` and `scan` show it."""

    rule: str
    severity: str
    kind: str
    namespace: str
    name: str
    message: str
    remedy: str


def report(obj: Json, rule: Rule[Any], finding: Finding) -> Report:
    name = dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName") or ""
    namespace = (dig(obj, "metadata", "namespace") or "") if rule.target is POD else ""
    remedy = finding.remedy or rule.remedy
    return Report(rule.id, rule.severity, obj["kind"], str(namespace), str(name), finding.message, remedy)


def findings(obj: Json, policy: Policy) -> Iterator[tuple[Rule[Any], Finding]]:
    """What the enabled rules say of an object, or of its pod template. Paths start at `obj`.

    Raises UnreadableError if a field that they read has the wrong type.
    """
    group, kind = str(obj.get("apiVersion")).rpartition("/")[0], str(obj.get("kind"))
    prefix = _POD_TEMPLATES.get((group, kind), ())
    stored = not prefix and bool(dig(obj, "metadata", "uid") or dig(obj, "status", "phase"))
    rules = [
        rule
        for rule in policy.enabled
        if (rule.target is POD if prefix else (rule.target.group, rule.target.kind) == (group, kind))
        and (rule.applies_to_stored or not stored)
    ]
    subject = dig(obj, *prefix)
    if not rules or subject is None:
        return
    try:
        rules[0].target.read(subject)
    except UnreadableError as error:
        raise UnreadableError(prefix + error.path, str(error)) from None
    if is_skipped(subject) or is_skipped(obj):
        return
    if prefix:
        subject = _pod_of(obj, subject)
    for rule in rules:
        if finding := rule.check(subject, None):
            edits = tuple(Edit(prefix + edit.path, edit.value) for edit in finding.edits)
            yield rule, finding._replace(path=prefix + finding.path, edits=edits)


def fixed(obj: Json, policy: Policy) -> Json:
    """The object with the fix of every enabled rule that has one, whatever the rule's mode."""
    for _ in policy.enabled:
        # One fix at a time, since two may edit the same field.
        edits = next((finding.edits for _, finding in findings(obj, policy) if finding.edits), None)
        if edits is None:
            break
        obj, _patch = apply_edits(obj, edits)
    return obj


def _pod_of(workload: Json, template: Json) -> Json:
    """The pod that a workload's controller would make, as far as rules can tell the difference."""
    namespace = dig(workload, "metadata", "namespace")
    owner = {"apiVersion": workload["apiVersion"], "kind": workload["kind"]}
    metadata = {**(template.get("metadata") or {}), "namespace": namespace, "ownerReferences": [owner]}
    spec = dict(template.get("spec") or {})
    if dig(workload, "spec", "volumeClaimTemplates"):
        spec["volumes"] = [*(spec.get("volumes") or ()), {"persistentVolumeClaim": {}}]
    return {"metadata": metadata, "spec": spec}
