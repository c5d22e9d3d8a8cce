from tests.cluster.world import World
from tools.prepare import ROOT
from zonefix_cluster.explain import diagnosis
from zonefix_cluster.explain.causes import CAUSES


def test_the_worked_example_of_a_cause_works(monkeypatch):
    example = (ROOT / "docs" / "contributing.md").read_text().split("## Add a cause")[1].split("```")[1]
    names = {}
    exec(example.removeprefix("python"), names)
    world = World()
    world.pod("train", containers=[{"name": "app", "resources": {"requests": {"nvidia.com/gpu": 1}}}])
    assert world.why().cause == "not-zone-related"
    monkeypatch.setattr(diagnosis, "CAUSES", (*CAUSES[:-1], names["CAUSE"], CAUSES[-1]))
    assert (world.why().cause, world.why().commands) == ("no-gpu", ["kubectl get nodes"])
