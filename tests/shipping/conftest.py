import shutil
import subprocess

import pytest

from tools.prepare import ROOT


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the project's files as they are now, committed or not."""
    copy = tmp_path_factory.mktemp("checkout")
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy
