"""Putting new text in a user's file, all at once or not at all."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from zonefix_cli.sources.files.text import FileError, decode


def rewrite(path: str, old_text: str, new_text: str) -> None:
    """Keeps the file's encoding, mode and owner, and any link to it."""
    file = Path(os.path.realpath(path))
    try:
        if not file.is_file() or not os.access(file, os.W_OK):
            raise FileError(path, None, "not fixed: it is read-only, or is no ordinary file")
        data = file.read_bytes()
        if decode(data, path) != old_text:
            raise FileError(path, None, "not fixed: it changed while it was being checked")
        _replace(file, new_text.encode(json.detect_encoding(data)))
    except OSError as error:
        raise FileError(path, None, f"not fixed: {error.strerror}") from None


def _replace(file: Path, data: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".zonefix-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        if hasattr(os, "chown"):
            with contextlib.suppress(PermissionError):  # Only root can give a file away.
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
        shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
