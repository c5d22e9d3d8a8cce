"""Completion in the real shells, set up as `zonefix completion --help` says."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from tools import toolchain
from tools.processes import isolated_environment, wait_for
from zonefix_cli.main import COMMANDS

pytestmark = pytest.mark.slow

# What is typed before Tab, and the words that the line should then have.
CASES = {
    "dr": "drill",
    "scan --kubec": "scan --kubeconfig",
    "scan --output j": "scan --output json",
    "explain --from dum": "explain --from dump.json",
}


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "dump.json").touch()
    path = [Path(sys.executable).parent, toolchain.programs("shells"), os.defpath]
    folders = dict.fromkeys(("HOME", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
    return isolated_environment({"PATH": os.pathsep.join(map(str, path)), "TERM": "dumb", "COLUMNS": "40", **folders})


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        (["bash", "--norc", "--noprofile"], 'eval "$(zonefix completion bash)"'),
        (["zsh", "--no-rcs"], 'autoload compinit; compinit -u; eval "$(zonefix completion zsh)"'),
    ],
    ids=["bash", "zsh"],
)
def test_tab_completes_commands_flags_choices_and_files(shell, setup, environment, tmp_path):
    terminal, shells_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), shells_end)
    process = subprocess.Popen([*shell, "-i"], env=environment, cwd=tmp_path, start_new_session=True, **streams)
    screen = bytearray()

    def has_prompted():
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return b"ready>" in screen

    def enter(line):
        screen.clear()
        os.write(terminal, f"{line}\n".encode())
        wait_for(has_prompted, f"the shell to run {line!r}")

    try:
        enter(f"{setup}; PS1=ready'>'")
        for number, (typed, expected) in enumerate(CASES.items()):
            # Ctrl-A goes to the start of the completed line, which is then written to a file rather than run.
            result = tmp_path / f"line-{number}"
            enter(f"zonefix {typed}\t\x01>{result.name} echo ")
            wait_for(lambda result=result: has_prompted() and result.exists() and result.read_text(), "the line")
            assert result.read_text() == f"zonefix {expected}\n"
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(shells_end)


def offered_by_fish(typed, environment, folder):
    script = f"zonefix completion fish | source; complete --do-complete 'zonefix {typed}'"
    lines = subprocess.check_output(["fish", "--no-config", "-c", script], env=environment, cwd=folder, text=True)
    return [line.partition("\t")[0] for line in lines.splitlines()]


@pytest.mark.parametrize(("typed", "expected"), CASES.items())
def test_fish_offers_commands_flags_choices_and_files(typed, expected, environment, tmp_path):
    assert offered_by_fish(typed, environment, tmp_path) == [expected.split()[-1]]


def test_fish_offers_no_piece_of_a_description_in_a_narrow_terminal(environment, tmp_path):
    assert sorted(offered_by_fish("", environment, tmp_path)) == sorted(COMMANDS)
