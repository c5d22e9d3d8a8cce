"""The entry point. Only the command that was asked for is imported, which keeps start-up short."""

import importlib
import io
import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from zonefix_cli.errors import FAILED, CommandError
from zonefix_cli.render.terminal import note

COMMANDS = {
    "explain": "Say why a pod can't start, and what to do.",
    "scan": "Find the zone risks in a cluster.",
    "drill": "Say what happens to each workload if a zone fails.",
    "what-if": "Say what a planned change to the pools would strand.",
    "report": "Write one page on the zone health of a cluster.",
    "snapshot": "Print what those commands need of a cluster.",
    "repair": "Plan and make fixes to existing volumes.",
    "migrate": "Move a claim to a ZRS disk, or to another zone.",
    "check": "Run the rules on manifests.",
    "webhook-config": "Print the webhook configurations.",
    "policy": "Print the admission policy that merges volumes in the cluster.",
    "verify": "Prove that the API server reaches the webhook.",
    "serve": "Run the webhook without Azure.",
    "rules": "List or explain the rules.",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"zonefix {version('zonefix')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Keep pods on AKS from getting stuck, or piling into one zone.

    Exit status: 0 if all is fine, 1 if problems were found or work remains, 2 if the job couldn't be done.
    """


def build_app(command: str | None) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        module = f"zonefix_cli.commands.{name.replace('-', '_')}"
        app.command(name, short_help=summary)(importlib.import_module(module).run if name == command else lambda: None)
    return app


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A narrow code page must not end a report.
    program = "kubectl zonefix" if Path(sys.argv[0]).stem == "kubectl-zonefix" else "zonefix"
    try:
        try:
            build_app(next((word for word in sys.argv[1:] if word in COMMANDS), None))(prog_name=program)
        finally:
            sys.stdout.flush()
    except CommandError as error:
        note(f"zonefix: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would complain.
    except MemoryError:
        note("zonefix: ran out of memory")
    except OSError as error:
        note(f"zonefix: {error}")
    except Exception as error:
        note(f"zonefix: internal error, please report it: {type(error).__name__} at {_origin(error)}")
    sys.exit(FAILED)


def _origin(error: Exception) -> str:
    """Where it was raised. Its message is left out, since that may quote a user's object."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    frame = next(each for each in reversed(frames) if "zonefix_" in each.filename)
    return f"{Path(frame.filename).name}:{frame.lineno}"
