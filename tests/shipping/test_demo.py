import os
import re
import signal
import subprocess
import sys
import tempfile
from itertools import takewhile

import pytest

from tools import demo, toolchain
from tools.processes import isolated_environment

MERGED_TERM = 'term 1: topology.disk.csi.azure.com/zone In ["eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"]'


@pytest.fixture
def run_demo(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run():
        demo.main()
        output = capsys.readouterr().out
        (report,) = tmp_path.iterdir()  # It leaves nothing else behind.
        assert output.rstrip().endswith(str(report))
        return output, report.read_text()

    return run


def kept_until_ctrl_c(folder):
    """Runs `make demo KEEP=1`. A terminal sends Ctrl-C to the whole process group, the servers included."""
    with subprocess.Popen(
        [sys.executable, "-m", "tools.demo", "--keep"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=demo.ROOT,
        env=isolated_environment({"TMPDIR": str(folder)}),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as process:
        output = "".join(takewhile(lambda line: "Open the report" not in line, process.stdout))
        os.killpg(process.pid, signal.SIGINT)
        ending = process.stdout.read()
    assert (process.returncode, "Traceback" in ending) == (0, False), output + ending
    assert "stopped and removed" in ending
    (report,) = folder.iterdir()  # It leaves nothing else behind.
    return output, report.read_text()


@pytest.mark.control_plane
def test_the_demo_cures_a_stall_merges_a_volume_and_then_loses_a_zone_shifts_and_returns(tmp_path):
    output, report = kept_until_ctrl_c(tmp_path)
    _, stall, cause, cure, merge, drill, outage, shift, back, _ = re.split(r"\n=+\n", output)
    assert "3 of 8 replicas" in stall
    assert "5 Pending" in stall
    assert "$ zonefix explain web-" in cause
    assert "spread-phantom-zone" in cause
    assert "8 of 8 replicas" in cure
    assert " in 0\n" not in cure
    assert merge.index("term 5:") < merge.index(MERGED_TERM)
    assert re.search(r"/stock-db .*\bdown\b", drill)
    assert "1 restarts, as its objective allows" in drill
    assert f"{demo.FAILING_ZONE} is down" in outage
    assert re.search(r"/orders-db +0/1 down +1/1 +--out-of-service", outage)
    assert re.search(r"/web +[56]/8 +8/8 ", outage)
    assert re.findall(r"/([\w-]+) +0/1 down", shift) == ["stock-db"]
    assert "4 in eastus2-2\n    4 in eastus2-3\n" in shift
    assert sorted(re.findall(r"^ +(\d) in eastus2-", back, re.M)) == ["2", "3", "3"]
    assert f"If {demo.FAILING_ZONE} fails" in report
    assert "stock-db" in report


def test_without_a_control_plane_build_it_says_so_and_works_on_files(run_demo, monkeypatch):
    def unsupported(name):
        raise toolchain.UnsupportedPlatformError("no build for this platform")

    monkeypatch.setattr(toolchain, "programs", unsupported)
    output, report = run_demo()
    assert output.count("no build for this platform") == 1
    assert MERGED_TERM in output
    assert "stale-affinity-key" in output
    assert "$ zonefix drill" in output
    assert "billing-5d9c-0" in report
