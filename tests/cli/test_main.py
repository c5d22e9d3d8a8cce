import gc
import os
from pathlib import Path

import pytest

from tests import in_process
from tools import local_webhook
from tools.prepare import ROOT


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["rules"], 0), (["scan", "--from", "-"], 1), (["check", "absent.yaml"], 2), (["--no-such-flag"], 2)],
)
def test_running_in_this_process_gives_what_a_subprocess_gives(arguments, status, tmp_path):
    how = {
        "stdin": (ROOT / "docs/sample-cluster.json").read_text(),
        "settings": {"ZONEFIX_RULES": "pv-zone-terms=off"},
        "cwd": tmp_path,
    }
    before = dict(os.environ), Path.cwd(), gc.get_freeze_count()
    ours, real = in_process.zonefix(*arguments, **how), local_webhook.zonefix(*arguments, **how)
    assert (ours.returncode, ours.stdout, ours.stderr) == (status, real.stdout, real.stderr)
    assert real.returncode == status
    assert (dict(os.environ), Path.cwd(), gc.get_freeze_count()) == before
