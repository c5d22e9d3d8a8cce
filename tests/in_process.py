"""The command line, run in this process, for tests where a subprocess would prove nothing.

It swaps the environment, the standard streams and the working folder while it runs, so it is not for threads.
Signals, pipes, terminals, start-up and `serve` need `tools.local_webhook.zonefix`.
"""

import gc
import io
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from unittest import mock

from tools.processes import isolated_environment
from zonefix_cli.main import main


def zonefix(
    *arguments: str | Path,
    settings: Mapping[str, str] | None = None,
    stdin: str | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run the command, away from the developer's own cluster and settings."""
    command = ["zonefix", *map(str, arguments)]
    stdout, stderr = _stream(), _stream()
    with (
        mock.patch.dict(os.environ, isolated_environment(settings), clear=True),
        mock.patch.multiple(sys, argv=command, stdin=_stream(stdin or ""), stdout=stdout, stderr=stderr),
        # The loader exempts everything from collection, which suits only a process that is about to end.
        mock.patch.object(gc, "freeze"),
        chdir(cwd or Path.cwd()),
    ):
        status = _exit_status()
    return subprocess.CompletedProcess(command, status, _written(stdout), _written(stderr))


def _exit_status() -> int:
    try:
        main()
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)  # As the interpreter does.
        return 1
    return 0


def _stream(text: str = "") -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")


def _written(stream: io.TextIOWrapper) -> str:
    stream.seek(0)
    return stream.read()
