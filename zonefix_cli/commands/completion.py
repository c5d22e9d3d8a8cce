from enum import StrEnum
from typing import Annotated

import typer
from typer.completion import get_completion_script

from zonefix_cli.main import COMPLETION_VARIABLE


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def run(shell: Annotated[Shell, typer.Argument(metavar="SHELL", help="The shell to print it for.")]) -> None:
    """Print the script that lets a shell complete zonefix's commands and flags.

    It completes `zonefix`, not `kubectl zonefix`, and never calls a cluster.

    \b
    Example:
      eval "$(zonefix completion bash)"    # in ~/.bashrc
      eval "$(zonefix completion zsh)"     # in ~/.zshrc, after compinit
      zonefix completion fish | source     # in ~/.config/fish/config.fish
    """
    print(get_completion_script(prog_name="zonefix", complete_var=COMPLETION_VARIABLE, shell=shell))
