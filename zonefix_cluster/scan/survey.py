"""What several rules need of a cluster, each worked out once and only if it is asked for."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, cast

from zonefix_cluster.disruption.objectives import Objective, objective_of
from zonefix_cluster.disruption.quorums import Quorum, Quorums
from zonefix_cluster.explain.diagnosis import Diagnosis, explain_all
from zonefix_cluster.operations.migrate import marks
from zonefix_cluster.operations.migrate.leftovers import Leftover, leftovers
from zonefix_cluster.remedies.spec_fields import pod_with
from zonefix_cluster.scan.admission import Admission
from zonefix_cluster.scan.lookup import ClusterLookup
from zonefix_cluster.scan.real_zones import against_real_zones
from zonefix_cluster.scheduling.autoscalers import karpenter_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.claim import Claim, volume_name_of
from zonefix_cluster.snapshot.kinds.controller import JOB, REPLICA_SET, Controller
from zonefix_cluster.snapshot.kinds.pod import Pod, node_name_of
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.objects import (
    Reference,
    is_managed_by_aks,
    name_of,
    reference_to,
)
from zonefix_cluster.snapshot.owners import is_aks_own
from zonefix_cluster.snapshot.pod_volumes import PodVolume, default_class, of_volume, volumes_of
from zonefix_cluster.snapshot.workloads import Group, controller_of, top_owner, workload_of, workloads_of
from zonefix_cluster.volumes.assessment import Assessment, assess
from zonefix_core.azure_disk import is_disk_volume, is_zrs
from zonefix_core.documents import Json, dig
from zonefix_core.engine import is_skipped
from zonefix_core.offline import judge
from zonefix_core.policy import Policy
from zonefix_core.rule import Finding, Rule
from zonefix_core.subject import Subject, subjects
from zonefix_core.views import POD

# Their pods aren't replicas of a service: each belongs to a node, or runs to its end.
NOT_REPLICATED = ("DaemonSet", "Node", "Job", "CronJob")


class DiskVolume(NamedTuple):
    """An Azure disk's PersistentVolume."""

    obj: Volume
    volume: PodVolume
    assessment: Assessment

    @property
    def reference(self) -> Reference:
        return reference_to(self.obj)

    @property
    def assessment_id(self) -> int:
        """A key that is the same for volumes which are judged alike, since they share one assessment."""
        return id(self.assessment)

    @property
    def is_skipped(self) -> bool:
        return is_skipped(cast(Json, self.obj))


class Survey:
    def __init__(self, state: State, policy: Policy) -> None:
        self.state, self.cluster, self.policy = state, state.cluster, policy
        self.lookup = ClusterLookup(state)
        self.admission = Admission.of(state.cluster)
        self._needs_non_zonal: dict[Reference, str] = {}

    @cached_property
    def has_karpenter(self) -> bool:
        """Whether the cluster has a NodePool or, if those weren't read, any sign of Karpenter."""
        karpenter = karpenter_of(self.state)
        if self.cluster.knows(kinds.NODE_POOL):
            return bool(karpenter.pools)
        is_provisioned = dig(self.cluster.aks, "nodeProvisioningProfile", "mode") == "Auto"
        return self.cluster.lacks(kinds.NODE_POOL) or is_provisioned or not karpenter.release.assumed

    @cached_property
    def zones_in_use(self) -> set[str]:
        """The real zones that have a node."""
        return self.state.nodes.zones_of(self.state.nodes.existing) - {NON_ZONAL}

    @cached_property
    def volumes(self) -> list[Volume]:
        """The cluster's volumes, except those that a migration left behind, which are only to be deleted."""
        return [each for each in self.cluster.all(kinds.VOLUME) if not marks.is_left_behind(each)]

    @cached_property
    def disk_volumes(self) -> list[DiskVolume]:
        found = []
        for obj in filter(is_disk_volume, self.volumes):
            volume = of_volume(self.cluster, obj, self._claim_of(obj))
            found.append(DiskVolume(obj, volume, assess(volume, self.state)))
        return found

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """What `explain` says of every stuck pod."""
        return explain_all(self.state)

    @cached_property
    def migration_leftovers(self) -> list[Leftover]:
        return leftovers(self.cluster)

    @cached_property
    def groups(self) -> list[Group]:
        """The workloads that aren't AKS's own. One that an operator owns is judged group by group."""
        groups = [group for workload in workloads_of(self.cluster).values() for group in workload.groups]
        return [group for group in (*groups, *self._yet_to_run()) if not self._is_aks_own(group)]

    @cached_property
    def quorums(self) -> dict[Quorum, list[Pod]]:
        """The replicas that may need a majority of their number, with their pods."""
        quorums, members = Quorums(self.cluster), defaultdict(list)
        for group in self.groups:
            if group.pods and group.reference.kind not in NOT_REPLICATED:
                workload = top_owner(self.cluster, group.pods[0])
                for pod, quorum in zip(group.pods, quorums.join(workload, group, group.pods), strict=True):
                    members[quorum].append(pod)
        return {quorum: pods for quorum, pods in members.items() if quorum.may_vote}

    @cached_property
    def subjects(self) -> dict[Reference, list[Subject]]:
        """What the core's rules judge of each group: first its pod, and then any claim templates."""
        return {group.reference: list(self._subjects_of(group)) for group in self.groups}

    @cached_property
    def core_findings(self) -> dict[Reference, list[tuple[Rule[Any], Finding]]]:
        """What the core's enabled rules say of each group."""
        return {
            reference: [found for subject in of_group for found in judge(subject, self.policy)]
            for reference, of_group in self.subjects.items()
        }

    def pod_subject(self, group: Group) -> Subject | None:
        """A group's pod template, as the core's rules take it. None if its controller has no template."""
        return next((each for each in self.subjects[group.reference] if each.target is POD), None)

    def finding_of(self, rule: Rule[Any], group: Group) -> Finding | None:
        """What a rule of the core's says of a group's pods."""
        return next((finding for found, finding in self.core_findings[group.reference] if found is rule), None)

    def is_single(self, group: Group) -> bool:
        subject = self.pod_subject(group)
        return subject is not None and subject.is_single

    def needs_non_zonal(self, group: Group) -> str:
        """What would strand a replica if the group were kept to real zones. Empty if nothing would."""
        if group.reference not in self._needs_non_zonal:
            self._needs_non_zonal[group.reference] = against_real_zones(group, self.state)
        return self._needs_non_zonal[group.reference]

    def has_objective(self, pod: Pod) -> bool:
        """Whether anything is asked of a replica's workload when a zone fails."""
        objective = objective_of(self.cluster, workload_of(self.cluster, pod).reference, has_replicas=True)
        return objective.level is not Objective.NONE or bool(objective.needed_for)

    @cached_property
    def unused_aks_classes(self) -> set[Reference]:
        """AKS's built-in classes that no claim, volume or claim template uses. Every cluster has them all."""
        cluster = self.cluster
        templates = (
            template
            for group in self.groups
            for template in dig(group.controller, "spec", "volumeClaimTemplates") or ()
        )
        default = default_class(cluster)
        names = {dig(each, "spec", "storageClassName") for each in (*cluster.all(kinds.CLAIM), *templates)}
        names |= {dig(each, "spec", "storageClassName") or "" for each in self.volumes}
        if default and None in names:
            names.add(name_of(default))
        built_in = () if cluster.lacks(kinds.CLAIM) else filter(is_managed_by_aks, cluster.all(kinds.STORAGE_CLASS))
        return {reference_to(each) for each in built_in if name_of(each) not in names}

    def only_zone_of(self, pods: list[Pod]) -> str:
        """The real zone that all the scheduled pods among these are in. Empty if there is no such zone."""
        zone = ""
        for name in filter(None, map(node_name_of, pods)):
            node = self.state.nodes.named(name)
            if node is None or node.zone == NON_ZONAL or zone not in ("", node.zone):
                return ""
            zone = node.zone
        return zone

    def zonal_disks(self, pods: list[Pod]) -> list[PodVolume]:
        """The volumes of these pods whose Azure disk lasts, and is in one zone."""
        found = {}
        for pod in pods:
            for volume in volumes_of(self.cluster, pod, recreated=True).found if pod["spec"].get("volumes") else ():
                if volume.volume and volume.is_azure_disk and self._is_zonal(volume):
                    found[volume.name] = volume
        return list(found.values())

    def _is_zonal(self, volume: PodVolume) -> bool:
        if volume.disk:
            return bool(volume.disk.zone)
        zones = self.state.geography.all_allowed(volume.zone_terms)
        return len(zones) == 1 and NON_ZONAL not in zones and not is_zrs(volume.sku)

    def _claim_of(self, volume: Volume) -> Claim | None:
        claim = self.cluster.claim_of(volume)
        return claim if claim and volume_name_of(claim) == name_of(volume) else None

    def _yet_to_run(self) -> Iterator[Group]:
        """The Jobs and ReplicaSets that stand alone and have no pod yet."""
        workloads = workloads_of(self.cluster)
        for kind in (REPLICA_SET, JOB):
            for controller in self.cluster.all(kind):
                if kind is JOB and self._would_show_its_pods(controller):
                    continue  # Then one with no pod is over.
                reference = reference_to(controller)
                wants_pods = controller.get("spec", {}).get("replicas") != 0
                if wants_pods and controller_of(controller) is None and reference not in workloads:
                    yield Group(reference, controller, [])

    def _would_show_its_pods(self, job: Controller) -> bool:
        """Whether the input would have a Job's pods. Not if the Job was never started, as in a manifest.

        An older snapshot keeps no Job's status.
        """
        was_started = "status" in job or JOB.name in self.cluster.listed
        return was_started and self.cluster.knows(kinds.POD)

    def _is_aks_own(self, group: Group) -> bool:
        # No webhook sees kube-system, so most rules would misjudge even the user's own workloads there.
        return group.reference.namespace == "kube-system" or is_aks_own(self.cluster, group.controller or group.pods[0])

    def _subjects_of(self, group: Group) -> Iterator[Subject]:
        if group.controller:
            yield from subjects(cast(Json, group.controller), self.lookup)
            return
        pod = group.pods[0]
        # The scheduler gave it its nodeName, or nobody can tell any more.
        spec = {field: value for field, value in pod["spec"].items() if field != "nodeName"}
        view: Json = {**pod, "spec": spec}
        # Its pods are all that shows how many replicas it has. A bare pod may be one of many alike.
        is_counted = group.reference.kind not in ("Pod", *NOT_REPLICATED)
        yield Subject(POD, view, view, self.lookup, replicas=len(group.pods) if is_counted else None)


def all_pods_pass(rule: Rule[Any], group: Group) -> bool:
    """Whether a group has pods, and each would pass a rule if it were created as it now is."""
    unbound = (pod_with(pod, {"nodeName": None}) for pod in group.pods)
    return bool(group.pods) and not any(rule.check(pod, None) for pod in unbound)
