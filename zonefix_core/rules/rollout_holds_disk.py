import math
import re

from zonefix_core.claims import access_modes, bound_volume, is_on_disk
from zonefix_core.documents import Json, dig, quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import claim, deployment, storage_class, volume
from zonefix_core.selectors import HOSTNAME_KEY, is_pinned
from zonefix_core.subject import OWNER, Subject
from zonefix_core.views import POD

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")
_DEFAULT_SHARE = "25%"


def inspect(subject: Subject) -> Finding | None:
    workload = subject.owner
    if workload["kind"] != "Deployment" or not _keeps_an_old_pod(workload, max(subject.replicas or 1, 1)):
        return None
    namespace = str(dig(workload, "metadata", "namespace") or "")
    for index, entry in enumerate(dig(subject.view, "spec", "volumes") or ()):
        name = dig(entry, "persistentVolumeClaim", "claimName")
        found = subject.lookup.find("PersistentVolumeClaim", name, namespace) if isinstance(name, str) else None
        if found and is_on_disk(found, subject.lookup) and _shuts_out_the_new_pod(found, subject):
            has_strategy = dig(workload, "spec", "strategy")
            path = (OWNER, "spec", "strategy") if has_strategy else ("spec", "volumes", index)
            return Finding(path, f"a rolling update can hang, since the old pod keeps the disk of claim {quote(name)}")
    return None


def _keeps_an_old_pod(workload: Json, replicas: int) -> bool:
    """Whether some old pod runs on until a new one is Ready."""
    if dig(workload, "spec", "strategy", "type") == "Recreate":
        return False
    limits = dig(workload, "spec", "strategy", "rollingUpdate")
    surge, unavailable = _pods(dig(limits, "maxSurge"), replicas), _pods(dig(limits, "maxUnavailable"), replicas)
    if surge is None or unavailable is None:
        return False
    may_stop = math.floor(unavailable)
    if surge == 0 and may_stop == 0:
        may_stop = 1  # As the Deployment controller does, so that a rollout can move at all.
    return may_stop < replicas


def _pods(limit: object, replicas: int) -> float | None:
    """A number or a percentage of the replicas, not yet rounded. None for anything else, such as a placeholder."""
    if isinstance(limit, int):
        return limit
    percentage = _PERCENTAGE.fullmatch(str(limit or _DEFAULT_SHARE))
    return replicas * int(percentage[1]) / 100 if percentage else None


def _shuts_out_the_new_pod(used: Json, subject: Subject) -> bool:
    pod = subject.view
    modes = access_modes(used) or access_modes(bound_volume(used, subject.lookup) or {})
    if "ReadWriteOncePod" in modes:
        return True
    # Pods on one node can share a ReadWriteOnce disk.
    together = dig(pod, "spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution") or ()
    shares_a_node = is_pinned(pod) or any(term.get("topologyKey") == HOSTNAME_KEY for term in together)
    return modes == ["ReadWriteOnce"] and not shares_a_node


def _using_the_claim(strategy: Json | None = None, **spec: object) -> Json:
    workload = deployment(1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}], **spec)
    return {**workload, "spec": {**workload["spec"], "strategy": strategy}}


_DISK = (claim(), storage_class())

RULE = Rule(
    id="rollout-holds-disk",
    target=POD,
    summary="A rolling Deployment on a ReadWriteOnce disk",
    why=(
        "A rolling update stops the old pod only once the new one is Ready. If the new one lands on another node, it "
        "waits for the disk that the old one holds, and neither ever moves."
    ),
    remedy="set strategy.type: Recreate and remove strategy.rollingUpdate, or use a StatefulSet",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    inspect=inspect,
    details="The input must show the claim, and its class or volume.",
    examples=(
        Example(
            "A Deployment with the default strategy",
            _using_the_claim(),
            'a rolling update can hang, since the old pod keeps the disk of claim "data"',
            beside=_DISK,
        ),
        Example(
            "A rolling update, where only the claim's volume gives the access mode",
            _using_the_claim(),
            'a rolling update can hang, since the old pod keeps the disk of claim "data"',
            beside=(claim(accessModes=None, volumeName="data"), volume(None, name="data")),
        ),
        Example("The `Recreate` strategy", _using_the_claim({"type": "Recreate"}), beside=_DISK),
        Example(
            "A rolling update that may stop every replica",
            _using_the_claim({"rollingUpdate": {"maxUnavailable": 1}}),
            beside=_DISK,
        ),
        Example("A pod pinned to one node", _using_the_claim(nodeSelector={HOSTNAME_KEY: "aks-apps-0"}), beside=_DISK),
        Example(
            "A claim on a file share",
            _using_the_claim(),
            beside=(claim(), storage_class(provisioner="file.csi.azure.com")),
        ),
        Example("A claim whose class isn't in the input", _using_the_claim(), beside=(claim(),)),
    ),
)
