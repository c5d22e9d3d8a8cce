"""YAML that means the same to kubectl, and to other YAML readers, as the values that it was made from."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from zonefix_cli.sources.files.scalars import resolve


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    style = None
    if not text.replace("\n", "").isprintable() or resolve(text) != text:
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


class _FragmentDumper(yaml.SafeDumper):
    """For text that goes inside a user's file. Unlike the C dumper, it can indent lists."""

    indents_lists = False

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless and not self.indents_lists)


class _IndentingDumper(_FragmentDumper):
    indents_lists = True


def _represent_one_line(dumper: Any, text: str) -> Any:
    needs_quotes = not re.fullmatch(r"[A-Za-z][\w./-]*", text) or resolve(text) != text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if needs_quotes else None)


def _represent_list(dumper: Any, items: list[Any]) -> Any:
    is_short = all(isinstance(item, str) for item in items)  # Such as zones, which people write on one line.
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short or None)


_Dumper.add_representer(str, _represent_text)
_FragmentDumper.add_representer(str, _represent_one_line)
_FragmentDumper.add_representer(list, _represent_list)


def to_yaml(documents: Iterable[Any]) -> str:
    """All in ASCII, so that no shell's code page can alter it."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=2**30)


def to_block(value: Any, *, indent_lists: bool) -> str:
    """A mapping or a list as whole lines, one entry below another."""
    dumper = _IndentingDumper if indent_lists else _FragmentDumper
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "".join(f"- {to_flow(item)}\n" for item in value)
    return yaml.dump(value, Dumper=dumper, sort_keys=False, width=2**30)


def to_flow(value: Any) -> str:
    """Any value on one line."""
    in_a_list = yaml.dump([value], Dumper=_FragmentDumper, default_flow_style=True, sort_keys=False, width=2**30)
    return in_a_list.strip()[1:-1]
