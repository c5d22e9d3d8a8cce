"""What explain, scan, drill and repair have in common on the command line."""

import re
import shutil
import sys
from collections.abc import Sequence

from zonefix_cli.render.terminal import plain, styled
from zonefix_cluster.words import Shell

_WIDEST = 110
BEFORE_COMMAND = re.compile(r": (?=(?:kubectl|zonefix|az) )")


def shell_for(kubeconfig: str | None, context: str | None, file: str | None, disks: Sequence[str] | None) -> Shell:
    """Printed commands must reach the cluster that was examined, not whichever is current."""
    cluster = (*(("--kubeconfig", kubeconfig) if kubeconfig else ()), *(("--context", context) if context else ()))
    return Shell(cluster, ("--from", file) if file and file != "-" else (), tuple(disks or ()))


def print_labelled(label: str, text: str, indent: int = 2, width: int = 7) -> None:
    """A paragraph beside its label. It breaks only at spaces, so that names stay whole."""
    columns = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else _WIDEST
    lines: list[str] = []
    for word in plain(text).split(" "):
        if lines and indent + width + len(lines[-1]) + len(word) < columns:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    start = " " * indent + (styled(label, "bold") if label else "") + " " * (width - len(label))
    print(start + ("\n" + " " * (indent + width)).join(lines))


def print_advice(label: str, text: str, indent: int, width: int, aside: str = "") -> None:
    """A command at its end gets a line of its own, which is never broken."""
    advice, *command = BEFORE_COMMAND.split(text, maxsplit=1)
    print_labelled(label, advice + (f"{aside}:" if command else ""), indent, width)
    for each in command:
        print(" " * (indent + width + 2) + styled(each, "blue"))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", ":")) else ".")
