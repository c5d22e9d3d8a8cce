"""Changing a group's controller on the fork, and restarting its pods as that controller would."""

import copy
from collections.abc import Sequence
from itertools import dropwhile
from typing import cast

from zonefix_cluster.findings import Step
from zonefix_cluster.plan.draft import Draft, WorkloadEdit
from zonefix_cluster.plan.room import make_room, place
from zonefix_cluster.remedies.spec_fields import changed_fields, pod_with, with_fields
from zonefix_cluster.remedies.zone_spreads import is_hard_zone_spread, keep_to_real_zones
from zonefix_cluster.scheduling.changes import ReplacePod
from zonefix_cluster.scheduling.filters.volumes import usable_zones
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.replicas import in_ordinal_order
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.controller import template_of
from zonefix_cluster.snapshot.kinds.pod import Pod, VolumeEntry
from zonefix_cluster.snapshot.objects import Reference, labels_of, name_of, namespace_of
from zonefix_cluster.snapshot.pod_volumes import NO_VOLUMES, PodVolume, volumes_of
from zonefix_cluster.snapshot.workloads import Group, top_owner
from zonefix_core.documents import Json, dig
from zonefix_core.replicas import REVISION_KEYS

_MOST_EDITS = 3


def edited_fields(steps: Sequence[Step], pod: Pod) -> Json:
    """The fields of a pod's spec that some steps change, with their new values."""
    *_, last = (change.pod for step in steps for change in step.changes or () if isinstance(change, ReplacePod))
    return changed_fields(pod["spec"], last["spec"])


def roll_out(draft: Draft, group: Group, workloads: Sequence[Reference], edit: WorkloadEdit) -> bool:
    """Makes an edit on the fork, with whatever nodes and further edits its pods need. False if they can't all run."""
    for _ in range(_MOST_EDITS):
        # The scheduler is as likely to pick a non-zonal node, and only a pod whose disk is there needs one.
        if all(usable_zones(each, draft.state) != {NON_ZONAL} for each in _disks_of(group, draft.state.cluster)):
            edit = to_real_zones(edit, draft.state)
        edit = _with_one_revision(edit, group) if edit.fields else edit
        trial = draft.trial()
        further = _restart(trial, group, workloads, edit)
        if further is None:
            return False
        if not further:
            _note(trial, group, workloads, edit)
            draft.keep(trial)
            return True
        fields = edit.fields | edited_fields(further, group.sample)
        edit = edit._replace(titles=(*edit.titles, *(each.title for each in further)), fields=fields, restarts=True)
    return False


def to_real_zones(edit: WorkloadEdit, state: State) -> WorkloadEdit:
    """The edit, with an affinity for zonal nodes if the pod could otherwise use another."""
    spec = with_fields(edit.pod["spec"], edit.fields)
    if not state.nodes.non_zonal or not Fit({**edit.pod, "spec": spec}, state, NO_VOLUMES).open & state.nodes.non_zonal:
        return edit
    kept = copy.deepcopy(spec)
    keep_to_real_zones(kept, state)
    fields = edit.fields | changed_fields(spec, kept)
    return edit._replace(titles=(*edit.titles, "keep to nodes that are in a zone"), fields=fields, restarts=True)


def _with_one_revision(edit: WorkloadEdit, group: Group) -> WorkloadEdit:
    """A spread that counts the old pods of a rollout may leave the new ones in one zone, so the edit corrects it."""
    key = REVISION_KEYS.get(group.reference.kind, "")
    spreads = copy.deepcopy(with_fields(edit.pod["spec"], edit.fields).get("topologySpreadConstraints", []))
    loose = [
        each
        for each in spreads
        if is_hard_zone_spread(each) and "labelSelector" in each  # Without one, matchLabelKeys is refused.
        if key and key not in (*each.get("matchLabelKeys", ()), *(dig(each, "labelSelector", "matchLabels") or ()))
    ]
    if not loose:
        return edit
    for each in loose:
        each["matchLabelKeys"] = [*each.get("matchLabelKeys", ()), key]
    titles = (*edit.titles, "count only one revision in its zone spread")
    return edit._replace(titles=titles, fields=edit.fields | {"topologySpreadConstraints": spreads})


def _disks_of(group: Group, cluster: Cluster) -> list[PodVolume]:
    return [each for pod in group.pods for each in volumes_of(cluster, pod).found]


def _restart(draft: Draft, group: Group, workloads: Sequence[Reference], edit: WorkloadEdit) -> list[Step] | None:
    """Gives each new pod a node. Returns the further edits that one needs, or None if nothing gives it a node."""
    state, cluster = draft.state, draft.state.cluster
    replaced = sorted(group.pods, key=in_ordinal_order, reverse=True) if edit.restarts else []
    added = [_another(group, number, cluster) for number in range(len(group.pods), edit.replicas or 0)]
    surges = group.reference.kind in REVISION_KEYS and dig(group.controller, "spec", "strategy", "type") != "Recreate"
    outgoing = {name_of(pod): _as_old_revision(pod, draft) for pod in replaced if surges}
    for pod in (*added, *replaced):
        new = pod_with(pod, {**edit.fields, "nodeName": None})
        volumes = volumes_of(cluster, new)
        state.evict(pod)
        if (node := place(new, volumes, state)) is None:
            if (further := make_room(draft, new, volumes, state, workloads)) != []:
                return further
            if (node := place(new, volumes, state)) is None:
                return None
        if old := outgoing.get(name_of(pod)):
            state.evict(old)
        new["spec"]["nodeName"] = node.name
        draft.put_later(kinds.POD, new)
    return []


def _as_old_revision(pod: Pod, draft: Draft) -> Pod:
    """Leaves a stand-in in a pod's place, which takes room until its replacement runs, and has another revision."""
    labels = labels_of(pod) | {key: "old" for key in REVISION_KEYS.values() if key in labels_of(pod)}
    old: Pod = {**pod, "metadata": {**pod["metadata"], "name": f"{name_of(pod)} (old)", "labels": labels}}
    node = draft.state.node_of(pod)
    draft.state.evict(pod)
    # A replacement can't have a disk that the old pod holds, so such a rollout stops that pod first.
    if node and not any(each.is_azure_disk for each in volumes_of(draft.state.cluster, pod).found):
        draft.state.bind(old, node)
    return old


def _another(group: Group, number: int, cluster: Cluster) -> Pod:
    """One more replica. Outside a Deployment it gets claims of its own, of the same classes."""
    pod = group.pods[0]

    def own(entry: VolumeEntry) -> VolumeEntry:
        claim = cluster.get(kinds.CLAIM, dig(entry, "persistentVolumeClaim", "claimName") or "", namespace_of(pod))
        if (
            claim is None
            or group.reference.kind in REVISION_KEYS
            or "ReadWriteMany" in claim["spec"].get("accessModes", ())
        ):
            return entry
        template = {"spec": {"storageClassName": claim["spec"].get("storageClassName", "")}}
        return cast(VolumeEntry, {"name": entry.get("name", ""), "ephemeral": {"volumeClaimTemplate": template}})

    labels = {key: "replica" if value == "primary" else value for key, value in labels_of(pod).items()}
    metadata = {**pod["metadata"], "name": f"{group.reference.name}-{number} (new)", "labels": labels}
    return cast(
        Pod,
        {
            **pod,
            "metadata": metadata,
            "spec": {**pod["spec"], "volumes": list(map(own, pod["spec"].get("volumes", ())))},
        },
    )


def _keep_before_disk_steps(draft: Draft, key: Reference) -> None:
    """Makes an earlier edit a step of its own if a disk has moved since, as that move may have needed it."""
    if earlier := draft.entries.get(key):
        since = dropwhile(lambda each: each is not earlier, draft.entries.values())
        if any(isinstance(each.change, Step) and each.subject == earlier.subject for each in since):
            closed = key, len(draft.entries)
            draft.entries = {closed if each == key else each: entry for each, entry in draft.entries.items()}


def _note(draft: Draft, group: Group, workloads: Sequence[Reference], edit: WorkloadEdit) -> None:
    if group.controller:
        controller = copy.deepcopy(group.controller)
        template = template_of(controller)
        template["spec"] = with_fields(template.get("spec", {}), edit.fields)
        draft.put_later(kinds.BY_NAME[controller["kind"]], controller)
    _keep_before_disk_steps(draft, group.reference)
    earlier = draft.entries[group.reference].change if group.reference in draft.entries else None
    if isinstance(earlier, WorkloadEdit):
        titles = tuple(dict.fromkeys((*earlier.titles, *edit.titles)))
        replicas, restarts = edit.replicas or earlier.replicas, edit.restarts or earlier.restarts
        edit = WorkloadEdit(earlier.pod, titles, earlier.fields | edit.fields, replicas, restarts)
    draft.note(group.reference, edit, workloads, top_owner(draft.state.cluster, edit.pod))
