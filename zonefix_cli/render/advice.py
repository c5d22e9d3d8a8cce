"""What explain, scan, drill and repair have in common on the command line."""

import re
from collections.abc import Sequence

from zonefix_cli.render.paragraphs import print_labelled as print_labelled
from zonefix_cli.render.paragraphs import sentence as sentence
from zonefix_cli.render.terminal import styled
from zonefix_cluster.words import Shell

BEFORE_COMMAND = re.compile(r": (?=(?:kubectl|zonefix|az) )")


def shell_for(kubeconfig: str | None, context: str | None, file: str | None, disks: Sequence[str] | None) -> Shell:
    """Printed commands must reach the cluster that was examined, not whichever is current."""
    cluster = (*(("--kubeconfig", kubeconfig) if kubeconfig else ()), *(("--context", context) if context else ()))
    return Shell(cluster, ("--from", file) if file and file != "-" else (), tuple(disks or ()))


def print_advice(label: str, text: str, indent: int, width: int, aside: str = "") -> None:
    """A command at its end gets a line of its own, which is never broken."""
    advice, *command = BEFORE_COMMAND.split(text, maxsplit=1)
    print_labelled(label, advice + (f"{aside}:" if command else ""), indent, width)
    for each in command:
        print(" " * (indent + width + 2) + styled(each, "blue"))
