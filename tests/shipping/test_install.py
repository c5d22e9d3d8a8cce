import os
import shlex
import subprocess
import sys

import pytest
import urllib3
import yaml

from tests.reviews import MERGED, body_of, patched
from tests.shipping.offline_pip import new_environment, pip
from tools import prepare, toolchain
from tools.processes import free_port, is_listening, running
from zonefix_core.samples import split_terms, volume
from zonefix_core.selectors import volume_terms


def from_wheel(checkout, folder):
    pip(sys.executable, "wheel", prepare.package_wheels(), "--no-deps", "--wheel-dir", folder, checkout)
    return next(folder.glob("zonefix-*.whl"))


def from_git(checkout, folder):
    git = [
        "git",
        "-C",
        checkout,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_zonefix_works_outside_the_checkout(checkout, tmp_path, monkeypatch, source):
    python = new_environment(sys.executable, tmp_path / "venv")
    pip(python, "install", prepare.package_wheels(), source(checkout, tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")

    port, zrs = free_port(), volume(split_terms())
    with running([python.parent / "zonefix", "serve", f"--port={port}"], tmp_path / "log", lambda: is_listening(port)):
        reply = urllib3.request("POST", f"http://127.0.0.1:{port}/mutate", body=body_of(zrs), timeout=60).json()
    assert volume_terms(patched(zrs, reply["response"])) == MERGED

    kubectl = toolchain.programs("control-plane") / "kubectl"
    assert "Usage: kubectl zonefix" in subprocess.check_output([kubectl, "zonefix", "--help"], text=True)
    assert "pv-zone-terms" in subprocess.check_output([kubectl, "zonefix", "rules"], text=True)

    (hook,) = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    done = subprocess.run([*shlex.split(hook["entry"]), checkout / "tests/cli/manifests.yaml"], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
