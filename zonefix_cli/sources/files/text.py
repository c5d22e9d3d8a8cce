"""A user's file as text, however it was saved."""

import codecs
import sys
from pathlib import Path

from zonefix_cli.errors import CommandError

STDIN = "-"
MIB = 1024 * 1024

# UTF-32 first, since its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class FileError(CommandError):
    def __init__(self, name: str, line: int | None, cause: str) -> None:
        super().__init__(f"{name}{f':{line}' if line else ''}: {cause}")
        self.name, self.line, self.cause = name, line, cause


def display_name(path: str) -> str:
    return "stdin" if path == STDIN else path or '""'


def read_text(path: str, max_bytes: int) -> str:
    """The text of a file, or of standard input for "-"."""
    name, data = display_name(path), bytearray()
    if path == STDIN and sys.stdin is None:
        raise FileError(name, None, "is closed")
    try:
        with sys.stdin.buffer if path == STDIN else Path(path).open("rb") as file:
            size = 0 if path == STDIN else Path(path).stat().st_size
            # In pieces, since one read would reserve the whole limit, and a pipe has no size to ask for.
            while max(size, len(data)) <= max_bytes and (piece := file.read(MIB)):
                data += piece
    except OSError as error:
        raise FileError(name, None, error.strerror or "can't be read") from None
    except ValueError:
        raise FileError(name, None, "can't be read, or was given twice") from None
    if max(size, len(data)) > max_bytes:
        raise FileError(name, None, f"larger than the limit of {max_bytes // MIB:,} MiB")
    return decode(data, name)


def decode(data: bytes | bytearray, name: str) -> str:
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and 0 in data[:2]:  # UTF-16 with no mark: its first character is ASCII.
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise FileError(name, line, f"not valid {error.encoding.upper()}; save the file as UTF-8") from None
