"""The cheapest safe action for each volume."""

from collections.abc import Callable, Sequence

from zonefix_cluster.findings import Remedy, zonefix
from zonefix_cluster.operations.holds_left import finishing_command
from zonefix_cluster.operations.migrate import marks
from zonefix_cluster.operations.repair import in_use_advice, obstacles
from zonefix_cluster.operations.repair.change import RepairAction, VolumeChange
from zonefix_cluster.operations.repair.drastic_changes import doubt_about
from zonefix_cluster.operations.repair.plan import RepairPlan, RepairRefusal, Scope, is_always_editable, plan_for
from zonefix_cluster.operations.steps import RunStatus
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import deploy_tool_of
from zonefix_cluster.snapshot.disks import Disk
from zonefix_cluster.snapshot.geography import in_order, shown
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import annotations_of, is_terminating, name_of
from zonefix_cluster.snapshot.pod_volumes import PodVolume, of_volume
from zonefix_cluster.volumes import faults
from zonefix_cluster.volumes.assessment import Assessment, assess
from zonefix_cluster.volumes.commands import unlabel_command, with_record
from zonefix_cluster.volumes.faults import Cure
from zonefix_cluster.volumes.unfinished_repairs import unfinished_repair
from zonefix_cluster.wording import listed, located
from zonefix_core import labels
from zonefix_core.azure_disk import is_zrs, sku_hint
from zonefix_core.engine import is_skipped
from zonefix_core.selectors import keys_of, volume_terms, with_stable_keys
from zonefix_core.views import Term
from zonefix_core.zones import STABLE_KEYS

_RACE = "Narrowing can race the scheduler: a pod placed at that moment may stay in ContainerCreating"
_DISAGREEMENTS = {
    faults.NoAffinity: "it has no affinity",
    faults.WrongZones: "its affinity allows the wrong zones",
    faults.TooFewZones: "its affinity allows too few zones",
}


class Planner:
    """Plans repairs from a dump alone.

    With an API server, the two callables ask what that server allows. `state` is the cluster's, to save building it.
    """

    def __init__(
        self,
        cluster: Cluster,
        scope: Scope,
        can_edit: Callable[[Volume, list[Term]], bool] = is_always_editable,
        against_holding: Callable[[str, str], str] | None = None,
        state: State | None = None,
    ) -> None:
        self._cluster, self._scope = cluster, scope
        self._can_edit, self._against_holding = can_edit, against_holding
        self._state = state or state_of(cluster)
        self._geography = self._state.geography

    def repair(self, volume: Volume, history: Sequence[VolumeChange] = ()) -> RepairPlan:
        """A volume's plan. It names no claim if a later claim has taken the name of the volume's own."""
        plan = self._repair(volume, history)
        has_namesake = self._cluster.get(kinds.CLAIM, plan.claim, plan.namespace) and not self._cluster.claim_of(volume)
        return plan._replace(claim="") if has_namesake else plan

    def _repair(self, volume: Volume, history: Sequence[VolumeChange]) -> RepairPlan:
        judged = of_volume(self._cluster, volume, self._cluster.claim_of(volume))
        if not judged.is_azure_disk:
            return plan_for(volume, RepairAction.NONE, RunStatus.SKIPPED, "it is not an Azure disk")
        if marks.is_left_behind(volume):
            plan = plan_for(
                volume, RepairAction.NONE, RunStatus.SKIPPED, "a migration left it behind, and no claim has it"
            )
            return plan._replace(refusal=RepairRefusal.LEFT_BY_MIGRATION)
        assessment, disk = assess(judged, self._state), judged.disk
        if refused := self._unfinished_work(volume) or self._misplaced(volume, judged, assessment):
            return refused
        if not assessment.has_cure(Cure.REPAIR):
            return self._without_a_change(volume, judged, assessment)

        before, terms, reasons = volume_terms(volume), assessment.corrected, _reasons(assessment, disk)
        is_held = assessment.find(faults.HeldByLabels) is not None
        why = "; ".join([*reasons, "its zone labels must go too"] if is_held else reasons)
        doubt = doubt_about(volume, terms, history, self._geography) if disk else ""
        plan = self.change(volume, terms, why, doubt)._replace(unfinished=is_held)
        must_wait = plan.action is RepairAction.REPLACE and not (
            self._scope.replace and plan.status is RunStatus.PLANNED
        )
        # The rename alone frees a stuck pod, so it shouldn't have to wait for a replacement.
        if must_wait and (renamed := with_stable_keys(before)) != before and self._within(renamed, terms):
            rename = self.change(volume, renamed, f"{reasons[0]}. What remains will need --replace: {reasons[-1]}")
            return rename._replace(unfinished=True)
        if plan.action is RepairAction.EDIT and disk and disk.is_zrs and not is_zrs(sku_hint(volume)) and before:
            return plan._replace(annotations={labels.DISK_SKU: disk.sku})  # Or pv-affinity-change would object.
        return plan

    def change(self, volume: Volume, terms: list[Term], why: str, doubt: str = "") -> RepairPlan:
        """How to give a volume these terms, and whether that may be done."""
        if refused := self._unfinished_work(volume):
            return refused
        action = RepairAction.EDIT if self._can_edit(volume, terms) else RepairAction.REPLACE
        plan = plan_for(volume, action, RunStatus.PLANNED, why)._replace(
            before=self.describe(volume_terms(volume)), after=self.describe(terms), terms=terms
        )
        if doubt:
            plan = plan.adding(f"This {doubt}, so make sure that the disk list is whole and fresh")
        if remedy := self._against_choosing(volume, action, doubt):
            return _left_alone(plan, RepairRefusal.MUST_BE_NAMED, remedy)
        if is_terminating(volume):
            return _left_alone(plan, RepairRefusal.TERMINATING, Remedy.of("it is being deleted"))
        if action is RepairAction.REPLACE and (obstacle := obstacles.against_replacing(volume, self._cluster)):
            return _left_alone(plan, RepairRefusal.NOT_REPLACEABLE, Remedy.of(obstacle))
        if action is RepairAction.REPLACE and obstacles.in_use(volume, self._cluster):
            if remedy := self._against_evicting(volume):
                return _left_alone(plan, RepairRefusal.IN_USE, remedy)
            pods = tuple(map(name_of, self._cluster.pods_using(volume)))
            freeing = f"evicting pod {listed(pods)}" if pods else "waiting for its disk to detach"
            plan = plan._replace(needs_eviction=True, evicts=pods)
            plan = plan.adding(f"Freeing it means {freeing}")
        return plan.adding(*self._cautions(volume, terms, action))

    def describe(self, terms: list[Term]) -> str:
        """An affinity as text, with each term's zones in brackets."""
        zones = (in_order(self._geography.all_allowed([term])) for term in terms)
        text = " ".join(f"[{', '.join(map(shown, each))}]" for each in zones) or "no affinity"
        beta_keys = sorted(keys_of(terms) & STABLE_KEYS.keys())
        return f"{text} by beta keys ({', '.join(beta_keys)})" if beta_keys else text

    def _against_choosing(self, volume: Volume, action: RepairAction, doubt: str) -> Remedy | None:
        """Why a volume is repaired only if the user names it."""
        if name_of(volume) in self._scope.named:
            return None
        if is_skipped(dict(volume)):
            return Remedy.of(f"it is labelled {labels.SKIP}=true; name it to repair it all the same")
        if (owner := deploy_tool_of(volume)) and (self._scope.every or action is RepairAction.REPLACE):
            return Remedy.of(f"{owner.tool} manages it; pause that, then name the volume")
        if doubt:
            return Remedy.of(
                "such a change needs the volume named", zonefix("repair", name_of(volume), *self._scope.journal_flags)
            )
        return None

    def _against_evicting(self, volume: Volume) -> Remedy | None:
        """How to free a volume in use, if this run can't."""
        cluster = self._cluster
        if not self._scope.evict:
            return in_use_advice.how_to_free(volume, cluster, self._scope.flags_for_replacing)
        if (
            not all(claim_key_of(volume))
            or cluster.is_superseded(volume)
            or in_use_advice.loss_if_freed(volume, cluster)
        ):
            return in_use_advice.how_to_free_by_hand(volume, cluster)
        if self._against_holding and (refusal := self._against_holding(*claim_key_of(volume))):
            (step,) = in_use_advice.how_to_free_by_hand(volume, cluster).steps
            no_hold = f"--evict can't keep pods off its claim here ({refusal})"
            return Remedy.of(f"{no_hold}, and {step.advice}", *step.commands)
        return None

    def _cautions(self, volume: Volume, terms: list[Term], action: RepairAction) -> list[str]:
        cautions = []
        narrows = not self._within(volume_terms(volume), terms)
        if action is RepairAction.EDIT and narrows and not is_always_editable(volume, terms):
            cautions.append(_RACE)
        unseen = [kind.resource for kind in (kinds.POD, kinds.ATTACHMENT) if not self._cluster.knows(kind)]
        if action is RepairAction.REPLACE and unseen:
            cautions.append(f"With no {' or '.join(unseen)} to go by, it may be in use")
        if owner := deploy_tool_of(volume):
            cautions.append(f"Change its manifest to match, since {owner.tool} will apply that again")
        return cautions

    def _unfinished_work(self, volume: Volume) -> RepairPlan | None:
        if marks.MIGRATING in annotations_of(volume):
            advice = "a migration has it; let that end, or finish it where its journal is"
            remedy = Remedy.of(advice, *filter(None, [finishing_command(volume)]))
            return self._unchanged(volume, RepairAction.MANUAL, remedy, RepairRefusal.MIGRATING)
        if left := unfinished_repair(volume, self._cluster):
            return self._unchanged(volume, RepairAction.MANUAL, left, RepairRefusal.UNFINISHED_REPAIR)
        return None

    def _misplaced(self, volume: Volume, judged: PodVolume, assessment: Assessment) -> RepairPlan | None:
        """The plan for a volume that no node can use, unless a repair would cure that."""
        if not assessment.find(faults.NoNode):
            return None
        if disk := judged.disk:
            fault = f"its {disk.sku} disk is {disk.where}, which no node or NodePool can attach"
            return self._unchanged(volume, RepairAction.MANUAL, Remedy.of(fault), RepairRefusal.NO_NODE)
        zones, nodes = assessment.zones, self._state.nodes
        if assessment.has_cure(Cure.REPAIR) or nodes.in_zones(zones) & nodes.known:
            return None  # In the second case it asks for something other than a zone, which no repair would change.
        where = f"no node or NodePool is {located(zones)}, where its affinity holds it"
        if not zones:
            where = "its affinity allows no zone that can exist"
        advice = f"{where}. Azure's record tells whether the disk or the volume is wrong"
        return self._needing_record(volume, judged, RepairAction.MANUAL, advice)

    def _without_a_change(self, volume: Volume, judged: PodVolume, assessment: Assessment) -> RepairPlan:
        if held := assessment.find(faults.HeldByLabels):
            advice = "its own zone labels keep pods from where its disk can attach"
            return self._unchanged(volume, RepairAction.MANUAL, Remedy.of(advice, unlabel_command(judged, held)))
        if not assessment.has_cure(Cure.REPAIR_WITH_RECORD):
            return self._unchanged(volume, RepairAction.NONE, Remedy.of("nothing to repair"))
        if judged.terms:
            need = "its affinity names no real zone, and correcting it takes Azure's record of its disk"
            return self._needing_record(volume, judged, RepairAction.MANUAL, need)
        need = "it has no affinity, and adding one takes Azure's record of its disk"
        return self._needing_record(volume, judged, RepairAction.EDIT, need)

    def _needing_record(self, volume: Volume, judged: PodVolume, action: RepairAction, advice: str) -> RepairPlan:
        remedy = Remedy.of(advice, *with_record(judged, self._state, "repair", judged.name))
        return self._unchanged(volume, action, remedy, RepairRefusal.NEEDS_RECORD)

    def _unchanged(
        self, volume: Volume, action: RepairAction, remedy: Remedy, refusal: RepairRefusal | None = None
    ) -> RepairPlan:
        (step,) = remedy.steps
        zones = self.describe(volume_terms(volume))
        plan = plan_for(volume, action, RunStatus.SKIPPED, step.advice)
        return plan._replace(commands=step.commands, before=zones, after=zones, refusal=refusal, obstacle=step)

    def _within(self, terms: list[Term], others: list[Term]) -> bool:
        return self._geography.all_allowed(terms) <= self._geography.all_allowed(others)


def _left_alone(plan: RepairPlan, refusal: RepairRefusal, remedy: Remedy) -> RepairPlan:
    (step,) = remedy.steps
    plan = plan.adding(f"Left alone because {step.advice}")
    return plan._replace(status=RunStatus.SKIPPED, commands=step.commands, refusal=refusal, obstacle=step)


def _reasons(assessment: Assessment, disk: Disk | None) -> list[str]:
    reasons = []
    if assessment.find(faults.BetaKeys):
        reasons.append("it requires beta label keys, which current nodes lack")
    disagreement = next((text for kind, text in _DISAGREEMENTS.items() if assessment.find(kind)), "")
    if disk and disagreement:
        reasons.append(f"{disagreement}, and Azure has its {disk.sku} disk {disk.where}")
    elif assessment.find(faults.SplitTerms):
        reasons.append("its zones are split over several terms")
    return reasons
