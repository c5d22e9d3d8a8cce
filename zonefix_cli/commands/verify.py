from typing import Annotated

import typer

from zonefix_cli.errors import FAILED, FINE, PROBLEMS
from zonefix_cli.options import AllNamespaces, Context, Format, Kubeconfig, Output
from zonefix_cli.render.terminal import print_json, print_table
from zonefix_cli.sources.cluster.client import Client
from zonefix_cli.verification.verifier import Verifier

_COLOURS = {"ok": "green", "failed": "red", "unknown": "yellow", "skipped": "dim"}


def run(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace to try pods in.")
    ] = None,
    _all: AllNamespaces = False,
    output: Output = Format.TEXT,
) -> None:
    """Prove that the API server reaches each installed webhook, and that the enabled fixes patch.

    It makes only dry runs, and stores nothing. If a call fails, it repeats the call from here to find the cause.
    """
    checks = list(Verifier(Client(kubeconfig, context), namespace).checks())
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
    statuses = {check.status for check in checks}
    raise typer.Exit(PROBLEMS if "failed" in statuses else FAILED if "unknown" in statuses else FINE)
