"""Which files `func azure functionapp publish` uploads, by the rules of Core Tools' GitIgnoreParser.cs.

They aren't git's. A pattern starts at the root, and need match only the start of a path. `*` is one or more
characters other than `/`, and `**` one or more of any. A `!` pattern wins wherever it stands. Current versions
also need a word boundary after the match, which early ones didn't.
"""

import re

_NEVER_FOLDERS = {".git", ".vscode"}
_NEVER_FILES = {".funcignore", ".gitignore", "local.settings.json", "project.lock.json"}
_WILDCARDS = {"**": ".+", "*": "[^/]+"}


def is_published(funcignore, path, word_boundary=True):
    *folders, name = path.split("/")
    if name in _NEVER_FILES or _NEVER_FOLDERS.intersection(folders):
        return False
    lines = [line for line in map(str.strip, funcignore.split("\n")) if line and not line.startswith("#")]
    matching = [line for line in lines if _matches(line.removeprefix("!"), path, word_boundary)]
    return not matching or any(line.startswith("!") for line in matching)


def _matches(pattern, path, word_boundary):
    pieces = re.split(r"(\*\*|\*)", pattern.removeprefix("/"))
    expression = "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
    return re.match(expression + (r"\b" if word_boundary else ""), path, re.ASCII)


def published_files(folder, word_boundary=True):
    funcignore = (folder / ".funcignore").read_text()
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if is_published(funcignore, path, word_boundary)}
