from collections.abc import Iterator

from zonefix_cluster.remedies.pod_specs import SKIP_ADVICE, skip_webhook
from zonefix_cluster.scan.real_zones import runs_only_outside_zones
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import deployment, node
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.workloads import Group
from zonefix_core.documents import Json
from zonefix_core.engine import is_skipped
from zonefix_core.policy import Policy
from zonefix_core.rule import Mode
from zonefix_core.rules import pod_spread_nonzonal
from zonefix_core.samples import zone_spread
from zonefix_core.webhook_config import Destination, configurations

_FIXER = pod_spread_nonzonal.RULE


def find(survey: Survey) -> Iterator[Problem]:
    nodes = survey.state.nodes
    if not nodes.non_zonal & nodes.known or survey.cluster.lacks(kinds.NODE_POOL):
        return
    is_on = Mode.FIX in (survey.policy.modes[_FIXER.id], *survey.admission.modes_of(_FIXER))
    for group in survey.groups:
        if not (_would_be_patched(group, survey) and survey.needs_non_zonal(group)):
            continue
        # That may also be a doubt, and this rule wants proof.
        if runs_only_outside_zones(group, survey.state):
            mode = f"{_FIXER.id}=fix is on, and" if is_on else f"{_FIXER.id}=fix"
            message = f"it can run only on non-zonal nodes, but {mode} would keep its next pod off them"
            remedy = skip_webhook(group, survey.cluster)
            yield Problem(group.reference, message, remedy, "error" if is_on else "", group.reference.kind)


def _would_be_patched(group: Group, survey: Survey) -> bool:
    """Whether the webhook, which doesn't know how many replicas there are, would patch the group's pods."""
    subject = survey.pod_subject(group)
    if subject is None or "topologySpreadConstraints" not in subject.view["spec"] or is_skipped(subject.view):
        return False
    finding = pod_spread_nonzonal.check(subject.view, None)
    return finding is not None and bool(finding.edits)


def _selecting(selector: dict[str, str], *node_names: str) -> tuple[Json, ...]:
    return deployment(*node_names, topologySpreadConstraints=[zone_spread()], nodeSelector=selector)


_GPU = {"workload": "gpu"}
_GPU_NODE = node("gpu-0", "0", "gpu")
_GPU_NODE["metadata"]["labels"] |= _GPU
_FIXING = configurations(Policy({_FIXER.id: Mode.FIX}), Destination("https://example.test"))

RULE = ScanRule(
    id="fix-would-strand",
    severity="warning",
    summary="A workload that can run only on non-zonal nodes, and that pod-spread-nonzonal=fix would patch",
    why=(
        "The fix keeps a pod to real zones. The webhook can't see that a label of your own, a taint or a disk leaves "
        "this one only non-zonal nodes, so its next pod would stay Pending."
    ),
    remedy=SKIP_ADVICE,
    details=(
        "It is an `error` if that mode is on, in this shell's `ZONEFIX_RULES` or in the installed configuration. One "
        "replica counts too, since the webhook patches every pod."
    ),
    find=find,
    examples=(
        ScanExample("A label that only non-zonal nodes have", (_GPU_NODE, *_selecting(_GPU, "gpu-0")), "warning"),
        ScanExample(
            "A label that only non-zonal nodes have, with the fix on",
            (_GPU_NODE, *_selecting(_GPU, "gpu-0"), *_FIXING),
            "error",
        ),
        ScanExample("A workload that can use zonal nodes too", (_GPU_NODE, *_selecting({}, "gpu-0"))),
        ScanExample(
            "One that names its pool, which the fix leaves alone",
            (_GPU_NODE, *_selecting({"kubernetes.azure.com/agentpool": "gpu"}, "gpu-0")),
        ),
    ),
)
