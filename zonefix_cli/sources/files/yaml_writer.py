"""YAML that means the same to kubectl, and to other YAML readers, as the values that it was made from."""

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


_Dumper.add_representer(str, _represent_text)


def to_yaml(documents: Iterable[Any]) -> str:
    """All in ASCII, so that no shell's code page can alter it."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=2**30)
