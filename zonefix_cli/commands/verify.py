from typing import Annotated

import typer

from zonefix_cli import sending
from zonefix_cli.errors import FAILED, FINE, PROBLEMS, CommandError
from zonefix_cli.options import AllNamespaces, Context, Format, Kubeconfig, Output
from zonefix_cli.render.terminal import note, print_json, print_table
from zonefix_cli.sources.cluster.client import Client
from zonefix_cli.verification import Check
from zonefix_cli.verification.verifier import Verifier

_COLOURS = {"ok": "green", "failed": "red", "unknown": "yellow", "skipped": "dim"}
_EXIT_STATUSES = {"ok": FINE, "failed": PROBLEMS, "unknown": FAILED}


def run(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace to try pods in.")
    ] = None,
    _all: AllNamespaces = False,
    output: Output = Format.TEXT,
    send: sending.Send = False,
    cluster_name: sending.ClusterName = None,
) -> None:
    """Prove that the installed admission policy and webhooks work.

    It checks that the policy merges a volume, that the API server reaches each webhook, and that the enabled fixes
    patch. It makes only dry runs, and stores nothing. If a call to a webhook fails, it repeats the call from here to
    find the cause.

    \b
    Example:
      zonefix verify --context prod --send
    """
    reported_as = None
    if send:
        sending.check_setting()
        reported_as = sending.name_of_cluster(cluster_name, kubeconfig, context)
    try:
        checks = list(Verifier(Client(kubeconfig, context), namespace).checks())
    except Exception:
        if reported_as:
            _report_not_run(reported_as)
        raise
    _print(checks, output)
    result = _result(checks)
    if reported_as:
        causes = {check.cause for check in checks if check.status in ("failed", "unknown")}
        sending.send_verify(reported_as, result, causes)
    raise typer.Exit(_EXIT_STATUSES[result])


def _report_not_run(cluster_name: str) -> None:
    try:
        sending.send_verify(cluster_name, "failed", ["not-run"])
    except CommandError as error:
        note(f"zonefix: {error}")  # The reason why verify couldn't run must still be shown.


def _result(checks: list[Check]) -> str:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return "failed"
    return "unknown" if "unknown" in statuses else "ok"


def _print(checks: list[Check], output: Format) -> None:
    if output is Format.JSON:
        print_json({"checks": [check._asdict() for check in checks]})
    else:
        print_table(
            ("CHECK", "RESULT", "ROUND TRIP", "DETAIL"),
            [
                (name, (status, _COLOURS[status]), "" if took is None else f"{took:.0f} ms", message)
                for name, status, _, message, took in checks
            ],
        )
