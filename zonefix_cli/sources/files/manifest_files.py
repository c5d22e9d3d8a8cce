"""Which files `check` reads. A folder holds other tools' files too, so less is asked of a file that wasn't named."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zonefix_cli.sources.files.text import MIB, STDIN, FileError

_SUFFIXES = (".yaml", ".yml", ".json")
_MARK = b"apiVersion"
_ARM_SCHEMA = re.compile(rb'"\$schema"\s*:\s*"https?://schema\.management\.azure\.com/')


@dataclass
class Walk:
    excluded: list[str]  # Patterns for the paths to leave out of folders.
    errors: list[FileError]
    chart_templates: int = 0  # How many were passed over.
    _seen: set[str] = field(default_factory=set)

    def files(self, paths: list[str]) -> Iterator[tuple[str, bool]]:
        """Each file once, and whether it was named."""
        named = {_identity(path) for path in paths}
        for path in paths:
            is_folder = path != STDIN and os.path.isdir(path)  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            for file, is_template in self._in_folder(path) if is_folder else [(path, False)]:
                if (identity := _identity(file)) in self._seen:
                    continue
                self._seen.add(identity)
                if not is_template:
                    yield file, not is_folder
                elif identity in named:
                    yield file, True
                else:
                    self.chart_templates += 1

    def _in_folder(self, path: str) -> Iterator[tuple[str, bool]]:
        """Each file that may be a manifest, and whether it is a chart's template."""

        def unreadable(error: OSError) -> None:
            self.errors.append(FileError(error.filename, None, error.strerror or "can't be read"))

        found = False
        template_folders: set[Path] = set()
        for folder, folders, names in os.walk(path, onerror=unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
            if "Chart.yaml" in names or "Chart.yml" in names:
                template_folders.add(Path(folder, "templates"))
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                    found = True
                    file = Path(folder, name)
                    if not any(each.match(pattern) for each in (file, *file.parents) for pattern in self.excluded):
                        yield str(file), not template_folders.isdisjoint(file.parents)
        if not found:
            self.errors.append(FileError(path, None, "holds no .yaml, .yml or .json file"))


def may_be_manifest(path: str) -> bool:
    """False if the file never mentions apiVersion, or is an ARM template, which does and may have comments too.

    It goes by bytes, since another tool's file may not be text.
    """
    tail = b""
    try:
        with Path(path).open("rb") as file:
            while piece := file.read(MIB):
                text = tail + piece.replace(b"\0", b"")  # Which leaves the ASCII of UTF-16.
                if _MARK in text:
                    return not (path.lower().endswith(".json") and _ARM_SCHEMA.search(text))
                tail = text[-len(_MARK) :]
    except OSError:
        return True  # Reading it will say what is wrong.
    return False


def _identity(path: str) -> str:
    return path if path == STDIN else os.path.realpath(path)
