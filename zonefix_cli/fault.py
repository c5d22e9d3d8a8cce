"""What is said when zonefix's own code fails."""

import platform
import sys
import traceback
from importlib import metadata

_MOST_FRAMES = 10


def describe(error: Exception) -> list[str]:
    """Lines that are safe to paste in public. The error's message is left out, since it may quote a user's object."""
    places = [
        f"  {frame.f_globals['__name__']}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("zonefix_")
    ]
    return [
        f"zonefix: internal error: {type(error).__name__}",
        *places[-_MOST_FRAMES:],
        f"  zonefix {_version()}, Python {platform.python_version()}, {sys.platform}",
        "This is a bug in zonefix. The command did not finish, so don't rely on what it printed.",
        "Please report it as an issue in the repository that you installed zonefix from. Include the command",
        "that you ran and the lines above, which hold nothing from your cluster or files.",
    ]


def _version() -> str:
    try:
        return metadata.version("zonefix")
    except metadata.PackageNotFoundError:
        return "(not installed)"
