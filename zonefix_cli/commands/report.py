import sys
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from zonefix_cli import accepting, options, sending
from zonefix_cli.commands.scan import sort_findings
from zonefix_cli.errors import PROBLEMS
from zonefix_cli.render.report.document import document_of
from zonefix_cli.render.report.html import html_of
from zonefix_cli.render.report.markdown import markdown_of
from zonefix_cli.render.report.page import Page
from zonefix_cli.render.terminal import note, print_json
from zonefix_cli.sources.files.text import display_name
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import Loaded
from zonefix_cli.sources.objectives import read_objectives, use_objectives
from zonefix_cluster.report.counts import ReportCounts, counts_of
from zonefix_cluster.report.result import Report, report_of
from zonefix_cluster.scan import scan
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.simulate.results import left_out
from zonefix_cluster.simulate.service_levels import ServiceLevel
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.outages import zones_in_doubt
from zonefix_function.settings import read_policy


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    JSON = "json"
    PROMETHEUS = "prometheus"


def run(
    files: options.FromPaths = None,
    disks: options.DiskFiles = None,
    aks: options.AksFile = None,
    azure: options.Azure = False,
    karpenter_version: options.KarpenterVersion = None,
    objective: options.Objectives = None,
    ignore: accepting.Ignore = None,
    baseline: accepting.Baseline = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", help="How to print the report.")
    ] = ReportFormat.HTML,
    send: sending.Send = False,
    cluster_name: sending.ClusterName = None,
) -> None:
    """Write one page on the zone health of a cluster, to forward.

    It has the drill of every zone, the plan, the findings, the stuck pods, and Microsoft's checklist. It only reads.
    Exit status 1 means an error or a warning, or that the loss of a zone would leave a workload degraded or down.

    \b
    Example:
      zonefix report --azure > report.html
      zonefix report --from cluster.json -o markdown
    """
    policy = options.from_environment(read_policy)
    acceptance = accepting.Acceptance.from_options(ignore, baseline)
    objectives = read_objectives(objective)
    inputs = Inputs(files, disks, aks, azure, karpenter_version, kubeconfig, context)
    if send:
        sending.check_setting()
    loaded = inputs.load()
    loaded.require(kinds.NODE, kinds.POD)
    use_objectives(loaded.cluster, objectives)
    name = _name(cluster_name, inputs, loaded, is_sent=send)
    file_names = [Path(display_name(each)).name or each for each in files or ()]
    state = loaded.cluster.fact(state_of, ())  # Remedies ask for it too, and its indexes are costly.
    scanned = scan(state, policy)
    findings, ignored = sort_findings(scanned, loaded.cluster, acceptance)
    report = report_of(state, findings, scanned.diagnoses, is_complete=not loaded.incomplete)
    page = Page(name, datetime.now(UTC), file_names, report, scanned.overview, loaded, len(ignored), inputs)
    counts = counts_of(report, zones_in_doubt(loaded.cluster), is_complete=not loaded.incomplete)
    _print(page, counts, output)
    status = loaded.finish(_exit_status(report))
    if send:
        sending.send_report(name, counts)
    raise typer.Exit(status)


def _name(given: str | None, inputs: Inputs, loaded: Loaded, *, is_sent: bool) -> str:
    """The cluster's name.

    A live one has the name that `verify` gives it, so that the dashboard shows the two as one.
    """
    has_kubeconfig = not inputs.files and bool(loaded.cluster.context)
    if (given or "").strip() or has_kubeconfig or (is_sent and not inputs.files):
        return sending.name_of_cluster(given, inputs.kubeconfig, inputs.context)
    return loaded.name


def _print(page: Page, counts: ReportCounts, output: ReportFormat) -> None:
    if output is ReportFormat.JSON:
        print_json(document_of(page))
        return
    if output is ReportFormat.PROMETHEUS:
        from zonefix_cli.render.report.metrics import metrics_of  # Late, since its library loads an HTTP server too.

        content = metrics_of(page.name, counts, page.time)
    else:
        content = html_of(page) if output is ReportFormat.HTML else markdown_of(page)
    # As bytes, since the terminal's code page has no say in a file's encoding.
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
    if output is ReportFormat.HTML and sys.stdout.isatty():
        note("zonefix: that is a web page; save it with > report.html, or read it here with -o markdown")


def _exit_status(report: Report) -> int:
    results = [result for drill in report.drills for result in drill.results]
    is_harmed = (
        any(result.suffers or result.service is ServiceLevel.DOWN for result in results) or left_out(results) > 0
    )
    return PROBLEMS if is_harmed or not report.drills else accepting.exit_status(report.findings)
