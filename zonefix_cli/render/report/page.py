"""A report, and what its reader must know about where it came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from zonefix_cli.render.commands import UNSET_CONTEXT, Flags
from zonefix_cli.render.plan import headline
from zonefix_cli.render.terminal import counted
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import Loaded
from zonefix_cluster.report.result import Report
from zonefix_cluster.scan.overview import Overview
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.wording import listed


@dataclass(frozen=True)
class Page:
    name: str
    time: datetime
    files: list[str]  # Empty for a live cluster.
    report: Report
    overview: Overview
    loaded: Loaded
    ignored: int
    inputs: Inputs

    @cached_property
    def flags(self) -> Flags:
        """What a command needs on a reader's machine, which has the cluster but none of the author's files."""
        cluster, version = self.loaded.cluster, self.inputs.karpenter_version
        inputs = ("--azure",) if cluster.aks is not None or cluster.disks else ()
        return Flags(
            ("--context", cluster.context or UNSET_CONTEXT),
            (*inputs, "--karpenter-version", version) if version else inputs,
        )

    @property
    def needs_context(self) -> bool:
        """Whether the reader must name the context of the page's commands."""
        report = self.report
        return not self.loaded.cluster.context and bool(report.plan.steps or report.findings or report.pods)

    @property
    def plan_headline(self) -> str:
        """What the plan achieves, with every doubt of the verdict's in the same sentence."""
        return headline(self.report.plan, self.report.caveats.doubts)

    @property
    def origin(self) -> str:
        made = f"{self.time.day} {self.time:%B %Y, %H:%M} UTC"
        if self.files:
            return f"Made on {made} from {listed(self.files)}, which may be older"
        return f"Read from the cluster on {made}"

    @property
    def size(self) -> str:
        nodes = self.overview.nodes
        text = f"{counted(len(self.report.rows), 'workload')} on {counted(sum(nodes.values()), 'node')}"
        return f"{text}, {nodes[NON_ZONAL]:,} of them in no zone" if nodes.get(NON_ZONAL) else text

    @property
    def empty_zones(self) -> list[str]:
        return [zone for zone, nodes in self.overview.nodes.items() if not nodes]

    @property
    def limits(self) -> list[str]:
        """What wasn't seen or was assumed, short of making the input incomplete."""
        return list(self._limits())

    def _limits(self) -> Iterator[str]:
        loaded, overview = self.loaded, self.overview
        if loaded.not_on_azure:
            yield loaded.not_on_azure
        if overview.disk_volumes and not loaded.cluster.knows(kinds.CSI_NODE):
            yield "every node is assumed to have a free disk slot"
        if unchecked := overview.disk_volumes - overview.recorded_disks:
            yield (
                f"for {counted(unchecked, 'disk')}, the zone and type are as the volume says, and were not checked "
                "against Azure's record (add --azure or --disks)"
            )
        if loaded.cluster.aks is None and not loaded.not_on_azure:
            yield "Azure's record of the cluster and its pools was not read (add --azure or --aks)"
        if overview.karpenter and overview.karpenter.assumed:
            yield f"Karpenter is assumed to be {overview.karpenter.name} (add --karpenter-version)"
        if loaded.not_seen:
            yield f"no answer takes into account these kinds, which were not seen: {', '.join(loaded.not_seen)}"
        if self.ignored:
            yield f"this report leaves out {counted(self.ignored, 'accepted finding')}"
