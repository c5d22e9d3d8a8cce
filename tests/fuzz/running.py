"""Running commands on a fuzzer's bytes."""

import contextlib
import gc
import io
import tempfile
from functools import cache
from pathlib import Path

import typer

from zonefix_cli.errors import CommandError
from zonefix_cli.main import build_app


@cache
def _command(name):
    return typer.main.get_command(build_app(name))


def run_on(data, *commands):
    """What each command printed, where FILE, in FOLDER, holds the data. Only CommandError may escape one."""
    printed = []
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "input.json")).write_bytes(data)
        places = {"FILE": file, "FOLDER": folder}
        for words in commands:
            output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="backslashreplace")
            with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()):
                try:
                    status = _command(words[0])([str(places.get(each, each)) for each in words], standalone_mode=False)
                except CommandError:
                    status = 2
            gc.unfreeze()
            output.seek(0)
            text = output.read()
            assert "\x1b" not in text
            printed.append((status, text))
    return printed
