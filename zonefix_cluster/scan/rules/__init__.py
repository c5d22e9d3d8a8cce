"""Every scan rule, one a file. Findings of one severity are listed in this order, after those of the core's rules."""

from zonefix_cluster.scan.rule import ScanRule
from zonefix_cluster.scan.rules import (
    claim_lost,
    class_zone_terms,
    drain_blocked,
    egress_one_zone,
    nodepool_phantom_zone,
    pod_spread_nonzonal,
    pv_disk_mismatch,
    pv_manifest_drift,
    pv_no_affinity,
    pv_no_node,
    pv_repair_unfinished,
    pv_stale_key,
    pv_zone_terms,
    spread_phantom_zone,
    webhook_missed,
    webhook_unsafe,
    workload_one_zone,
)

SCAN_RULES: tuple[ScanRule, ...] = (
    pv_zone_terms.RULE,
    pod_spread_nonzonal.RULE,
    class_zone_terms.RULE,
    pv_no_affinity.RULE,
    claim_lost.RULE,
    pv_stale_key.RULE,
    pv_no_node.RULE,
    pv_disk_mismatch.RULE,
    pv_manifest_drift.RULE,
    pv_repair_unfinished.RULE,
    workload_one_zone.RULE,
    spread_phantom_zone.RULE,
    drain_blocked.RULE,
    egress_one_zone.RULE,
    nodepool_phantom_zone.RULE,
    webhook_missed.RULE,
    webhook_unsafe.RULE,
)
