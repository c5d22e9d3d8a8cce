"""The zone risks in a cluster.

A `Survey` holds what several rules need: the workloads, each volume's assessment, and what is installed. Each rule in
`rules/` reads it and yields problems. `core_rules` adds what the rules that `check` runs say of the stored objects.
`scan` turns both into findings, worst first.
"""

from zonefix_cluster.scan.result import Scan, scan

__all__ = ["Scan", "scan"]
