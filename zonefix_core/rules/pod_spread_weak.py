from zonefix_core.documents import dig
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import pod, zone_spread
from zonefix_core.views import POD, Pod
from zonefix_core.zones import ZONE_KEYS

_WEAK = 'the zone spread is only "ScheduleAnyway", so every replica may end up in one zone'


def check(new: Pod, old: Pod | None) -> Finding | None:
    strictness = {
        index: spread.get("whenUnsatisfiable")
        for index, spread in enumerate(dig(new, "spec", "topologySpreadConstraints") or ())
        if spread.get("topologyKey") in ZONE_KEYS
    }
    if set(strictness.values()) != {"ScheduleAnyway"}:
        return None
    return Finding(("spec", "topologySpreadConstraints", min(strictness), "whenUnsatisfiable"), _WEAK)


RULE = Rule(
    id="pod-spread-weak",
    target=POD,
    summary="A zone spread that is only ScheduleAnyway",
    why=(
        "A soft spread is one preference among many. The scheduler fills the nodes that exist, and Karpenter launches "
        "nothing for a pod that fits somewhere. In return, a soft spread never keeps a pod from restarting while a "
        "zone is down."
    ),
    remedy="use DoNotSchedule with nodeTaintsPolicy: Honor if the replicas must be in different zones",
    modes=(Mode.WARN,),
    check=check,
    examples=(
        Example("A soft spread", pod(topologySpreadConstraints=[zone_spread("ScheduleAnyway")]), _WEAK),
        Example(
            "A soft spread beside a hard one",
            pod(topologySpreadConstraints=[zone_spread("ScheduleAnyway"), zone_spread(maxSkew=2)]),
        ),
        Example("A pod with no zone spread", pod()),
    ),
)
