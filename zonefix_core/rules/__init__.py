"""Every rule, in the order in which they run."""

from typing import Any

from zonefix_core.rule import Rule
from zonefix_core.rules import (
    class_immediate_lrs,
    class_not_zone_redundant,
    class_zone_terms,
    pod_node_name,
    pod_spread_nonzonal,
    pod_spread_weak,
    pv_affinity_change,
    pv_zone_terms,
)

RULES: tuple[Rule[Any], ...] = (
    pv_zone_terms.RULE,
    pod_spread_nonzonal.RULE,
    pod_node_name.RULE,
    pv_affinity_change.RULE,
    class_zone_terms.RULE,
    class_immediate_lrs.RULE,
    class_not_zone_redundant.RULE,
    pod_spread_weak.RULE,
)
