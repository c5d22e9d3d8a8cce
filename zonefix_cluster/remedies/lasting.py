"""A change to an object, made where it lasts: in the source of whoever would otherwise change it back."""

from collections.abc import Mapping
from dataclasses import replace

from zonefix_cluster.findings import Remedy, Step, compact, kubectl
from zonefix_cluster.scheduling.changes import Change
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner, Tool
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import Object, Reference, as_argument, namespace_of, reference_to
from zonefix_cluster.snapshot.operator_fields import OperatorFields, entry_name, fields_of, resource_behind
from zonefix_cluster.snapshot.owners import is_aks_own, owner_of
from zonefix_core.documents import Json

_SOURCES = {Tool.HELM: "the values of", Tool.ARGO_CD: "the source of", Tool.FLUX: "the source of"}


def keeper_of(cluster: Cluster, obj: Object) -> ObjectOwner | None:
    """Whoever would undo an edit of the object. `kubectl apply` doesn't, until a person runs it again."""
    if is_aks_own(cluster, obj):
        return ObjectOwner(Tool.AKS)
    owner = owner_of(cluster, obj)
    return None if owner is None or owner.tool is Tool.KUBECTL else owner


def lasting_step(cluster: Cluster, obj: Object, change: str, patch: Json | None) -> Step:
    """A step that makes a merge patch to an object, or with None opens it. `change` says what for, as an imperative.

    If the object has a keeper, the step has the manifest for its source, and the patch is only `temporary`.
    """
    subject = reference_to(obj)
    verb, flags = ("patch", ("--type=merge", "-p", compact(patch))) if patch else ("edit", ())
    command = kubectl(verb, as_argument(subject), *flags, namespace=subject.namespace)
    return made_lasting(
        Step(f"in {subject.kind} {subject.name}, {change}", (command,), title=change), cluster, obj, patch
    )


def patch_step(cluster: Cluster, obj: Object, advice: str, patch: Json, change: Change) -> Step:
    """A step that makes a merge patch to an object, where that lasts. `change` is the patch's effect on a state."""
    kind, namespace, name = reference_to(obj)
    command = kubectl("patch", kind.lower(), name, "--type=merge", "-p", compact(patch), namespace=namespace)
    return made_lasting(Step(advice, (command,), (change,)), cluster, obj, patch)


def made_lasting(step: Step, cluster: Cluster, obj: Object, fields: Json | None = None) -> Step:
    """A step whose commands edit an object, sent to the object's keeper if it has one. `fields` are what they set."""
    subject, keeper = reference_to(obj), keeper_of(cluster, obj)
    manifest = manifest_of(obj.get("apiVersion", ""), subject, fields) if fields else None
    step = replace(step, title=step.title or step.advice)
    if keeper is None:
        is_applied = owner_of(cluster, obj) is not None
        aside = "; change its manifest too, or the next kubectl apply may undo that" if is_applied else ""
        return replace(step, advice=step.advice + aside, manifest=manifest)
    if keeper.tool is Tool.AKS:
        way = f"ask Azure's support to {step.title}" if subject.namespace else f"in a copy of your own, {step.title}"
        advice = f"AKS owns {subject.kind} {subject.name} and would undo an edit, so {way}"
        return Step(advice, title=step.title, owner=keeper)
    return replace(
        step,
        advice=at_source(step.advice, keeper),
        commands=(),
        owner=keeper,
        manifest=None if keeper.tool is Tool.OPERATOR else manifest,  # Its resource has fields of its own.
        temporary=step.commands if fields else (),
    )


def at_source(advice: str, keeper: ObjectOwner | None) -> str:
    """Advice to change an object, with where to do that."""
    if keeper is None:
        return advice
    if keeper.tool is Tool.AKS:
        return f"{advice}; AKS owns it and would undo an edit, so do that in a copy of your own"
    who = "whose operator" if keeper.tool is Tool.OPERATOR else "which"
    return f"{advice}; do that {through(keeper)}, {who} would undo an edit"


def with_temporary(remedy: Remedy) -> Remedy:
    """A remedy for an emergency, in which each change to a source is followed by the commands that make it at once."""
    steps: list[Step] = []
    for step in remedy.steps:
        if step.temporary:
            meanwhile = Step(
                "until that is deployed, you can make a temporary change", (*step.temporary, *step.commands), ()
            )
            steps += [replace(step, commands=(), temporary=()), meanwhile]
        else:
            steps.append(step)
    return Remedy(tuple(steps))


def operator_step(owner: ObjectOwner, pod: Pod, change: str, pod_fields: Json, replicas: int | None = None) -> Step:
    """A step that sets fields of the pod's spec, or the number of replicas, in an operator's resource."""
    resource = resource_behind(owner, pod)
    fields, advice = fields_of(resource, pod), f"in {resource}, {change}"
    values = _by_path(pod_fields, fields) if fields else None
    if fields is None or values is None:
        return Step(f"{advice}; its operator would undo an edit of anything else", title=change, owner=resource)
    if replicas is not None:
        values = {fields.replicas: replicas, **values}
    spec, where = _nested(values), "spec."
    if fields.needs_containers and pod_fields:
        spec = _nested({f"{fields.needs_containers}.containers": [], **values})
    if fields.entries:
        name = entry_name(resource, fields, pod)
        spec, where = {fields.entries: [{fields.entry_key: name, **spec}]}, f"spec.{fields.entries}[{name}]."
    subject = Reference(resource.kind, namespace_of(pod), resource.name)
    manifest = manifest_of(resource.api_version, subject, {"spec": spec}) if values else None
    advice += f" ({', '.join(where + path for path in values)})" if values else ""
    # The resource isn't read, so nothing says whether a deploy tool would undo a patch of it.
    return Step(f"{advice}, wherever you deploy it from", title=change, owner=resource, manifest=manifest)


def manifest_of(api_version: str, subject: Reference, fields: Json) -> Json:
    """Some fields of an object, after those that name it."""
    names = {"name": subject.name, **({"namespace": subject.namespace} if subject.namespace else {})}
    header = {"apiVersion": api_version, "kind": subject.kind, "metadata": names | fields.get("metadata", {})}
    return header | {key: value for key, value in fields.items() if key != "metadata"}


def through(keeper: ObjectOwner) -> str:
    """Where a lasting change is made, such as "in the values of Helm release web"."""
    return " ".join(filter(None, ("in", _SOURCES.get(keeper.tool), str(keeper))))


def merge_patch(before: Mapping[str, object], after: Mapping[str, object]) -> Json:
    """A JSON merge patch of only what differs, which leaves alone the fields that a snapshot drops."""
    patch: Json = dict.fromkeys(key for key in before if key not in after)
    for key, new in after.items():
        old = before.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            if inner := merge_patch(old, new):
                patch[key] = inner
        elif old != new:
            patch[key] = new
    return patch


def _by_path(pod_fields: Json, fields: OperatorFields, prefix: str = "") -> Json | None:
    """The values of a patch of a pod's spec, by their paths in the resource. None if one has no place there."""
    values: Json = {}
    for key, value in pod_fields.items():
        if path := fields.pod_fields.get(prefix + key):
            values[path] = value
        elif isinstance(value, dict) and (inner := _by_path(value, fields, f"{prefix}{key}.")):
            values |= inner
        else:
            return None
    return values


def _nested(by_path: Json) -> Json:
    root: Json = {}
    for path, value in by_path.items():
        *parents, last = path.split(".")
        place = root
        for key in parents:
            place = place.setdefault(key, {})
        place[last] = value
    return root
