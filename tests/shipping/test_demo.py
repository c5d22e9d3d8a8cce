import signal
import tempfile

import pytest

from tools import demo, toolchain

MERGED_TERM = 'term 1: topology.disk.csi.azure.com/zone In ["eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"]'


@pytest.fixture
def run_demo(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run():
        demo.main()
        assert not list(tmp_path.iterdir())
        return capsys.readouterr().out

    return run


def test_the_demo_shows_both_forms_and_where_the_pod_lands(run_demo):
    without, with_zonefix = run_demo().split("With zonefix")
    assert "term 5:" in without
    assert MERGED_TERM in with_zonefix
    assert "lands on node-in-eastus2-2" in with_zonefix


def test_without_a_control_plane_build_it_says_so_and_shows_the_review(run_demo, monkeypatch):
    def unsupported(name):
        raise toolchain.UnsupportedPlatformError("no build for this platform")

    monkeypatch.setattr(toolchain, "programs", unsupported)
    output = run_demo()
    assert output.count("no build for this platform") == 1
    assert MERGED_TERM in output
