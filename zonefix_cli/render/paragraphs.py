"""Prose that is wrapped to the terminal."""

import shutil
import sys

from zonefix_cli.render.terminal import plain, styled

_WIDEST = 110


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


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", ":")) else ".")
