"""The documents in YAML or JSON text, with the line of each field."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from zonefix_cli.sources.files.json_reader import JsonLines, looks_like_json, read_json
from zonefix_cli.sources.files.text import FileError
from zonefix_cli.sources.files.yaml_reader import MAX_DEPTH, TOO_DEEP, Lines, read_yaml
from zonefix_core.documents import Path, dig

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Document(NamedTuple):
    value: Any
    line_of: Callable[[Path], int]  # The line of a field, or of its nearest parent that exists.


def read_documents(text: str, name: str) -> list[Document]:
    """Every document that isn't empty."""
    if not looks_like_json(text):
        return _yaml_documents(text, name)
    try:
        values = list(read_json(text, name))
    except FileError as json_error:
        try:
            return _yaml_documents(text, name)  # YAML may begin with a brace too.
        except FileError:
            raise json_error from None
    for value, _ in values:
        _check_json(value, name)
    lines = JsonLines(text)
    return [Document(value, partial(lines.line, start)) for value, start in values if value is not None]


def is_json(text: str) -> bool:
    """Whether text that `read_documents` accepts is JSON, and not YAML that only begins like it."""
    try:
        return looks_like_json(text) and bool(list(read_json(text, "")))
    except FileError:
        return False


def _yaml_documents(text: str, name: str) -> list[Document]:
    lines: Lines = {}
    return [Document(value, partial(_yaml_line, lines, value, first)) for value, first in read_yaml(text, name, lines)]


def _yaml_line(lines: Lines, value: Any, line: int, path: Path) -> int:
    for step in path:
        if not (value and isinstance(value, dict | list) and step in lines.get(id(value), ())):
            break
        line, value = lines[id(value)][step], dig(value, step)
    return line


def _check_json(value: Any, name: str) -> None:
    """Hold JSON to what the YAML reader allows, so that either can be printed again."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if any(type(each) is str and _LONE_SURROGATE.search(each) for each in level):
            raise FileError(name, None, "not valid JSON: a \\u escape is half of a character")
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [child for each in containers for child in ([*each, *each.values()] if type(each) is dict else each)]
    raise FileError(name, None, TOO_DEEP)
