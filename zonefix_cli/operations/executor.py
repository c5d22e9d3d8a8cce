"""Taking one journalled change to its end.

Each step reads the volume and makes at most one write to it, on condition that it hasn't changed since.
So it makes no difference whether the step before failed, lost its reply or was killed, and resuming is
the same as running. The volume is set to Retain from before its deletion until both sides are Bound.
"""

import time
from typing import NamedTuple

from zonefix_cli.errors import CommandError
from zonefix_cli.operations.journal import Journal, JournalError
from zonefix_cli.operations.volumes import NUDGE, Volumes
from zonefix_cli.sources.cluster.client import ApiError, NoReplyError, is_transient
from zonefix_cluster.repair import change as changes
from zonefix_cluster.repair.change import Change, State
from zonefix_cluster.repair.obstacles import POLICY, against_replacing
from zonefix_cluster.repair.plan import Action, Status
from zonefix_cluster.state import annotations_of, is_terminating, labels_of, name_of, phase_of
from zonefix_cluster.words import Shell
from zonefix_core import labels
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import volume_terms

_PATIENCE_SECONDS = 90  # Several of the volume controller's 15 s rounds.
_RETRY_PAUSES = (0.1, 0.5, 1, 2, 4)
_POLL_SECONDS = 0.05
_NUDGE_SECONDS = 1


class Ending(NamedTuple):
    status: Status
    reason: str = ""


class Executor:
    def __init__(
        self, volumes: Volumes, journal: Journal[Change], change: Change, shell: Shell, retreat: Ending | None = None
    ) -> None:
        self._volumes, self._journal, self._change, self._shell = volumes, journal, change, shell
        self._retreat = retreat  # Set once the aim is only to leave the volume as it was, if that can still be done.
        self._rehearsed = False  # By this run: policies may have changed since an earlier one.
        self._seen = False  # Whether this run has seen the old volume.
        self._nudged_at: float | None = None

    def run(self) -> Ending:
        """Raises CommandError if it must stop short. The journal then lets a later run go on."""
        pauses, deadline = iter(_RETRY_PAUSES), time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                if ending := self._step():
                    return ending
            except (ApiError, NoReplyError) as error:
                if _is_overtaken(error):
                    time.sleep(_POLL_SECONDS)
                elif _is_refusal(error) or (pause := next(pauses, None)) is None:
                    raise
                else:
                    time.sleep(pause)
        raise CommandError(f"it has not settled after {_PATIENCE_SECONDS} s; is the volume controller running?")

    def _step(self) -> Ending | None:
        change, volume = self._change, self._volumes.get(name_of(self._change.original))
        if volume and volume["metadata"]["uid"] == change.original["metadata"]["uid"]:
            self._seen = True
            return self._edit(volume) if change.action is Action.EDIT else self._remove(volume)
        if volume and volume["metadata"]["uid"] == change.created_uid:
            put_back = self._retreat or Ending(Status.FAILED, "the cluster didn't take the new affinity")
            return self._settle(volume, Ending(Status.DONE) if volume_terms(volume) == change.terms else put_back)
        if change.state is not State.DELETING:
            verb = "replaced" if volume else "deleted"
            return self._close(None, Ending(Status.FAILED, f"someone else {verb} it during the repair"))
        if volume is None:
            return self._create()
        if self._is_ours(volume) or annotations_of(volume).get(labels.REPAIRED) == change.id:
            self._save(state=State.CREATED, created_uid=volume["metadata"]["uid"])
            return None
        return self._protect(volume)

    def _remove(self, volume: Json) -> Ending | None:
        if is_terminating(volume) and self._is_ours(volume) and self._change.state is State.DELETING:
            self._clear_finalizers(volume)
        elif self._retreat:
            return self._settle(volume, self._retreat)
        else:
            self._take_down(volume)
        return None

    def _edit(self, volume: Json) -> Ending | None:
        change, terms = self._change, volume_terms(volume)
        if terms == volume_terms(change.original) and not self._retreat:
            try:
                self._volumes.patch(volume, changes.edit_patch(change))
            except ApiError as error:
                if not _is_refusal(error):
                    raise
                return self._close(volume, Ending(Status.FAILED, str(error)))
            self._retreat = Ending(Status.FAILED, "an admission webhook changed the edit")
        elif change.undo and labels_of(volume).get(labels.SKIP) != labels_of(change.original).get(labels.SKIP):
            self._volumes.patch(volume, changes.releasing(volume, change, restore_policy=False))
        elif terms == change.terms:
            return self._close(volume, Ending(Status.DONE))
        else:
            return self._close(volume, self._retreat or Ending(Status.SKIPPED, "its affinity has just changed"))
        return None

    def _take_down(self, volume: Json) -> None:
        held = self._is_ours(volume) and volume["spec"][POLICY] == "Retain"
        try:
            if held:
                self._save(state=State.DELETING, latest=volume)
            # Last of all, so that as little as possible can happen between the look and the write.
            if obstacle := self._obstacle(volume):
                self._retreat = Ending(Status.SKIPPED, f"left alone because {obstacle}")
            elif not self._rehearsed:
                if refusal := self._volumes.rehearse(volume, changes.replacement(self._change)):
                    self._retreat = Ending(Status.FAILED, f"left as it was, because {refusal}")
                self._rehearsed = True
            elif held:
                self._volumes.delete(volume)
            else:
                self._volumes.patch(volume, changes.retaining(volume, {labels.REPAIRING: self._change.id}))
        except (ApiError, JournalError) as error:
            if isinstance(error, ApiError) and not _is_refusal(error):
                raise
            self._retreat = Ending(Status.FAILED, str(error))

    def _obstacle(self, volume: Json) -> str:
        if annotations_of(volume).get(labels.REPAIRING, self._change.id) != self._change.id:
            return "another repair has it"
        if volume_terms(volume) != volume_terms(self._change.original):
            return "its affinity has just changed"
        return against_replacing(volume, self._volumes.surroundings(volume), self._shell)

    def _clear_finalizers(self, volume: Json) -> None:
        """A deletion can't be taken back, and no attach can start during one, so the way out is forward."""
        for each in self._volumes.surroundings(volume).attachments_of(volume):
            if dig(each, "status", "attached"):
                node = dig(each, "spec", "nodeName")
                raise CommandError(f"it was attached to node {node} just as it was deleted; stop the pod that uses it")
        self._save(latest=volume)
        if not self._rehearsed:
            forms = (changes.replacement(self._change, as_it_was=each) for each in (False, True))
            if all(refusals := [self._volumes.rehearse(volume, each) for each in forms]):
                raise CommandError(f"it is left terminating, because {refusals[0]}")
        self._volumes.patch(volume, {"metadata": {"finalizers": None}, "spec": {POLICY: "Retain"}})

    def _create(self) -> Ending | None:
        # If it has been absent since an earlier run, its disk may have been rescued by hand.
        if not self._seen and (heir := changes.heir(self._change, self._volumes.all())):
            return self._close(None, Ending(Status.FAILED, f"it stays deleted, since volume {heir} now has its disk"))
        try:
            self._volumes.create(changes.replacement(self._change))
        except ApiError as error:
            if not _is_refusal(error):
                raise
            self._retreat = Ending(Status.FAILED, f"it was put back as it was, because {error}")
            self._volumes.create(changes.replacement(self._change, as_it_was=True))
        return None

    def _protect(self, intruder: Json) -> Ending:
        patch = changes.protecting(intruder, self._change)
        self._volumes.patch(intruder, patch)
        claim = dig(patch, "spec", "claimRef") or dig(intruder, "spec", "claimRef") or {}
        bound = f"claim {claim.get('namespace')}/{claim.get('name')}" if claim else "no claim"
        if claim.get("uid") != dig(self._change.latest, "spec", "claimRef", "uid"):
            bound += ", NOT the claim that it had"
        reason = f"someone else created it during the repair. It is now set to Retain, and reserved for {bound}"
        return self._close(None, Ending(Status.FAILED, f"{reason}. Compare it with the journal's copy"))

    def _settle(self, volume: Json, ending: Ending) -> Ending | None:
        """Give the volume back: first its policy, then its field managers, since any later write would add us."""
        if self._is_ours(volume):
            bound = self._is_bound(volume)
            if bound is None:
                time.sleep(_POLL_SECONDS)
            else:
                self._volumes.patch(volume, changes.releasing(volume, self._change, restore_policy=bound))
        elif labels.REPAIRING in annotations_of(volume):
            return self._close(volume, ending)
        elif managers := changes.original_managers(volume, self._change):
            self._volumes.patch(volume, {"metadata": {"managedFields": managers}})
        elif policy := annotations_of(volume).get(labels.RECLAIM_POLICY):
            reason = f"it or its claim was deleted during the repair, so it is left at Retain instead of {policy}"
            return self._close(volume, Ending(Status.FAILED, f"{reason}, and its disk is kept"))
        else:
            return self._close(volume, ending)
        return None

    def _is_bound(self, volume: Json) -> bool | None:
        """Whether the old policy would leave the disk alone. None if that is yet to be seen."""
        if is_terminating(volume) or phase_of(volume) in ("Released", "Failed"):
            return False
        if not dig(volume, "spec", "claimRef", "uid"):
            return True
        claim = self._volumes.claim_of(volume)
        if claim is None or is_terminating(claim) or claim["spec"].get("volumeName") not in (None, name_of(volume)):
            return False
        if phase_of(volume) != "Bound":
            return None
        # Even a claim that shows Bound gets one nudge, which voids a "Lost" that is still on its way.
        due = self._nudged_at is None or (
            phase_of(claim) != "Bound" and time.monotonic() > self._nudged_at + _NUDGE_SECONDS
        )
        if due and self._change.state is State.CREATED:
            claim, self._nudged_at = self._volumes.nudge(claim, on=True), time.monotonic()
        if phase_of(claim) != "Bound":
            return None
        if NUDGE in annotations_of(claim):
            self._volumes.nudge(claim, on=False)
        return True

    def _is_ours(self, volume: Json) -> bool:
        return annotations_of(volume).get(labels.REPAIRING) == self._change.id

    def _save(self, **fields: object) -> None:
        change = self._change._replace(**fields)  # type: ignore[arg-type]
        self._journal.save(change)
        self._change = change

    def _close(self, volume: Json | None, ending: Ending) -> Ending:
        changed = volume is not None and volume_terms(volume) == self._change.terms
        self._save(state=State.DONE if changed else State.ABANDONED)
        return ending


def _is_overtaken(error: CommandError) -> bool:
    """The volume changed between our look and our write."""
    return isinstance(error, ApiError) and (error.status in (404, 409) or "metadata.uid" in str(error))


def _is_refusal(error: CommandError) -> bool:
    """Asking again would get the same answer."""
    return isinstance(error, ApiError) and not is_transient(error.status) and not _is_overtaken(error)
