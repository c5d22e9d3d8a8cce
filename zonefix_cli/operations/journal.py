"""The folder that holds a whole copy of each volume from before it is touched."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.files.manifests import read_documents
from zonefix_cli.sources.files.text import MIB, FileError, read_text
from zonefix_cluster.repair.change import Change
from zonefix_cluster.repair.entry import Entry
from zonefix_cluster.shapes import InputError
from zonefix_cluster.state import name_of

MAX_ENTRY_BYTES = 32 * MIB
_LONGEST_STEM = 200  # A volume's name may be longer than a file's.


class JournalError(CommandError):
    pass


def read_entry(text: str, name: str) -> Entry:
    try:
        documents = read_documents(text, name)
        if len(documents) != 1:
            raise InputError("it is empty" if not documents else "it holds more than one document")
        return Entry.from_json(documents[0].value)
    except (FileError, InputError) as error:
        cause = error.cause if isinstance(error, FileError) else error
        advice = "If its volume exists and is Bound, move the file out of the journal; if not, restore the file"
        raise JournalError(f"{name}: not a usable journal entry: {cause}. {advice}") from None


class Journal:
    def __init__(self, folder: Path, identify_cluster: Callable[[], str]) -> None:
        self.folder = folder
        self._cluster = cache(identify_cluster)  # A plan with no journal needs no right to ask.
        self._entries: dict[str, Entry] = {}

    def read(self) -> None:
        try:
            paths = sorted(path for path in self.folder.iterdir() if path.suffix == ".json")
        except FileNotFoundError:
            return
        except OSError as error:
            raise JournalError(f"can't read the journal {self.folder}: {error.strerror}") from None
        for path in paths:
            entry = read_entry(read_text(str(path), MAX_ENTRY_BYTES), str(path))
            if entry.cluster != self._cluster():
                raise JournalError(f"{path} is from another cluster; check the context, or name another --journal")
            if path != self.path(entry.name):
                raise JournalError(
                    f"{path} holds volume {entry.name}, so it must be named {self.path(entry.name).name}"
                )
            self._entries[entry.name] = entry

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                _sync_folder(self.folder.parent)
                stack.enter_context(FileLock(self.folder / ".lock", timeout=0))
            except Timeout:
                raise JournalError(f"another repair is using the journal {self.folder}; wait for it to end") from None
            except OSError as error:
                raise JournalError(f"can't write the journal {self.folder}: {error.strerror}") from None
            yield

    def last_changes(self) -> dict[str, Change]:
        return {name: entry.changes[-1] for name, entry in self._entries.items() if entry.changes}

    def history(self, name: str) -> list[Change]:
        return self._entries[name].changes if name in self._entries else []

    def open_change(self, name: str) -> Change | None:
        return next((each for each in self.history(name)[-1:] if each.is_open), None)

    def path(self, name: str) -> Path:
        if len(name) > _LONGEST_STEM:
            name = f"{name[:_LONGEST_STEM]}_{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        return self.folder / f"{name}.json"

    def save(self, change: Change) -> None:
        """On the disk when this returns. A crash leaves the old file or the new one, never a part."""
        name = name_of(change.original)
        entry = Entry(self._cluster(), name, [*(each for each in self.history(name) if each.id != change.id), change])
        path = self.path(name)
        draft = path.with_suffix(".draft")
        try:
            with draft.open("w", encoding="ascii") as file:
                json.dump(entry.to_json(), file, indent=1)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            _sync_folder(self.folder)
        except OSError as error:
            raise JournalError(f"can't write the journal {path}: {error.strerror}") from None
        self._entries[name] = entry


def _sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows can't open a folder.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
