"""`make demo`: real failures and their cures, on a real local control plane, through zonefix's command line."""

import json
import shlex
import signal
import sys
import tempfile
import textwrap
import threading
from collections import Counter
from pathlib import Path

import yaml

from tools import aks, demo_cluster, toolchain
from tools.control_plane import ControlPlane, Json
from tools.local_webhook import installed, zonefix
from tools.outage import NO_POLICIES, Machines, mortal_cluster
from zonefix_core.zones import STANDARD_KEY

ROOT = Path(__file__).parent.parent
NODES = 6
REPLICAS = 8
FAILING_ZONE = aks.ZONES[0]
RULES = "pod-spread-nonzonal=fix"


class DemoError(Exception):
    """A command couldn't do its job."""


def on_control_plane(*, keep: bool) -> None:
    toolchain.programs("control-plane")  # First, so that its progress comes before the story.
    say(
        "Starting a real etcd, API server, scheduler and controller manager on loopback. Your own cluster is not "
        "used. The nodes and disks are only objects, so no container runs."
    )
    with mortal_cluster(NODES, api_flags=NO_POLICIES) as machines:
        plane = machines.plane
        demo_cluster.add_system_node(machines)
        stall_a_spread(plane)
        explain_the_stall(plane)
        with installed(plane, {"ZONEFIX_RULES": RULES}):
            cure_the_stall(plane)
            merge_a_volume(plane)
            drill_a_zone(plane)
            report = write_report("--cluster-name", "demo", plane=plane)
            fail_the_zone(machines)
            shift_out_of_the_zone(machines)
            bring_the_zone_back(machines)
            if keep:
                hand_over(plane, report)
    say_what_to_try_next()
    say_where_to_find(report)


def say_what_to_try_next() -> None:
    heading("Done")
    say("The local cluster has been stopped and removed. To try your own cluster, run these. They only read:")
    show_commands("report > report.html", "plan", "explain")
    say("With no cluster of your own, make demo KEEP=1 keeps this one up until you press Ctrl-C.")


def hand_over(plane: ControlPlane, report: Path) -> None:
    zone = aks.ZONES[1]
    heading("Your turn")
    say(
        "The cluster and the webhook run until you press Ctrl-C here. It has no disk driver, so zonefix migrate can't "
        "copy a disk in it. In another terminal, try these:"
    )
    show(f"export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
    show_commands("plan", f"shift {zone}")
    say("Then rehearse the shift. These really evict pods, and put things back:")
    show_commands(f"shift {zone} --apply --evict", f"shift {zone} --undo --apply", "rebalance --apply")
    say_where_to_find(report)
    threading.Event().wait()


def show_commands(*arguments: str) -> None:
    command = Path(sys.executable).with_name("zonefix")
    if command.is_relative_to(Path.cwd()):
        command = command.relative_to(Path.cwd())
    show("\n".join(f"{shlex.quote(str(command))} {each}" for each in arguments))


def stall_a_spread(plane: ControlPlane) -> None:
    heading("1. A Deployment stalls")
    say(
        "The cluster has two nodes in each of three zones, and a tainted system node with no zone, which AKS labels as "
        f'zone "0". The Deployment web asks for {REPLICAS} replicas, with a hard spread over zones.'
    )
    demo_cluster.add_web(plane, REPLICAS)
    demo_cluster.wait_until_tried(plane, "web", REPLICAS)
    show_replicas(plane)


def explain_the_stall(plane: ControlPlane) -> None:
    heading("2. zonefix says why")
    stuck = next(pod for pod in demo_cluster.pods(plane, "web") if not demo_cluster.node_of(pod))
    run_zonefix("explain", stuck["metadata"]["name"], plane=plane)


def cure_the_stall(plane: ControlPlane) -> None:
    heading("3. The webhook cures it")
    say(
        f"The webhook is now running, with ZONEFIX_RULES={RULES}, and registered with the API server. It adds "
        "that requirement to new pods, in namespaces that opt in. So web's pods are deleted, and the Deployment "
        "makes new ones."
    )
    run_kubectl(plane, "label", "namespace", demo_cluster.NAMESPACE, "zonefix/pods=enabled")
    run_kubectl(plane, "delete", "pods", "-l", "app=web")
    demo_cluster.wait_until_running(plane, "web", REPLICAS)
    show_replicas(plane)


def merge_a_volume(plane: ControlPlane) -> None:
    heading("4. The webhook merges a ZRS volume's zones")
    volume = demo_cluster.zrs_volume("orders-db")
    demo_cluster.add_database(plane, volume, FAILING_ZONE)
    show_merge(volume, plane.get(volume))


def drill_a_zone(plane: ControlPlane) -> None:
    heading("5. What if a zone fails?")
    demo_cluster.add_database(plane, demo_cluster.lrs_volume("stock-db", FAILING_ZONE), FAILING_ZONE)
    say(f"Two databases run in {FAILING_ZONE}: orders-db on that ZRS disk, and stock-db on an LRS disk.")
    run_zonefix("drill", FAILING_ZONE, plane=plane)


def fail_the_zone(machines: Machines) -> None:
    heading("6. The zone really fails")
    say(
        f"The two machines in {FAILING_ZONE} now stop, and Kubernetes' own node controller marks them unreachable. It "
        "is set to notice in fifteen seconds, in place of a minute. Left alone, it would wait five minutes to replace "
        "web's pods, and the spread would keep those Pending. A database's pod would wait until its node was declared "
        "out of service, which AKS does only once Azure can tell that the machine is off."
    )
    machines.kill(machines.in_zone(FAILING_ZONE))
    machines.wait_until_noticed()
    machines.confirm_off()
    run_zonefix("shift", FAILING_ZONE, plane=machines.plane)


def shift_out_of_the_zone(machines: Machines) -> None:
    heading("7. zonefix shifts out of it")
    say(
        "The nodes have the taint with which Azure says that a machine is off, so it is safe to free their disks. On "
        "AKS that taint soon brings out-of-service with it. Where Azure adds neither, --azure asks for the power state."
    )
    run_zonefix("shift", FAILING_ZONE, "--apply", "--evict", "--out-of-service", plane=machines.plane)
    show_replicas(machines.plane)


def bring_the_zone_back(machines: Machines) -> None:
    heading("8. The zone comes back")
    say("Nothing moves back by itself, so after the undo zonefix evens out the replicas.")
    machines.revive()
    run_zonefix("shift", FAILING_ZONE, "--undo", "--apply", plane=machines.plane)
    run_zonefix("rebalance", "--apply", plane=machines.plane)
    demo_cluster.wait_until_running(machines.plane, "stock-db", 1)
    show_replicas(machines.plane)
    say("stock-db runs again too, now that its disk is back.")


def on_files() -> None:
    """For a platform that has no build of the control plane."""
    sample = ("--from", "docs/sample-cluster.json")
    heading("1. zonefix says why a pod is stuck")
    run_zonefix("explain", "billing-5d9c-0", *sample)
    heading("2. The webhook's rule merges a ZRS volume's zones")
    volume = demo_cluster.zrs_volume("orders-db")
    fixed = zonefix("check", "--print-fixed", "-", stdin=json.dumps(volume))
    if not fixed.stdout:
        raise DemoError(fixed.stderr)
    show_merge(volume, yaml.safe_load(fixed.stdout))
    heading("3. What if a zone fails?")
    run_zonefix("drill", FAILING_ZONE, *sample)
    heading("4. A report to forward")
    say_where_to_find(write_report(*sample))


def write_report(*arguments: str, plane: ControlPlane | None = None) -> Path:
    say("A report has the drill of every zone, the plan, the findings, the stuck pods, and Microsoft's checklist.")
    done = zonefix("report", *arguments, settings=settings_for(plane), cwd=ROOT)
    if done.returncode not in (0, 1):
        raise DemoError(f"zonefix report failed: {done.stderr}")
    with tempfile.NamedTemporaryFile("w", prefix="zonefix-report-", suffix=".html", delete=False) as file:
        file.write(done.stdout)
    show(f"$ zonefix report {shlex.join(arguments)} > {shlex.quote(file.name)}")
    return Path(file.name)


def say_where_to_find(report: Path) -> None:
    say("Open the report in a browser:")
    show(str(report))


def show_replicas(plane: ControlPlane) -> None:
    nodes = plane.request("GET", "/api/v1/nodes")["items"]
    zone_of = {each["metadata"]["name"]: each["metadata"]["labels"][STANDARD_KEY] for each in nodes}
    pods = [pod for pod in demo_cluster.pods(plane, "web") if "deletionTimestamp" not in pod["metadata"]]
    zones = Counter(zone_of.get(demo_cluster.node_of(pod), "Pending") for pod in pods)
    pending = zones.pop("Pending", 0)
    rows = [f"  {count} in {zone}" for zone, count in sorted(zones.items())]
    if pending:
        rows.append(f"  {pending} Pending")
    show("\n".join([f"web: {zones.total()} of {REPLICAS} replicas have a node", *rows]))


def show_merge(before: Json, after: Json) -> None:
    say(
        "The Azure Disk driver gives a ZRS volume one term for each zone. Karpenter, which this demo doesn't run, "
        "favours the first term when it launches a node (docs/karpenter.md):"
    )
    show_terms(before)
    say("zonefix puts every zone in the first term. The volume still suits the same nodes:")
    show_terms(after)


def show_terms(volume: Json) -> None:
    rows = []
    for number, term in enumerate(volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"], 1):
        (each,) = term["matchExpressions"]
        rows.append(f"term {number}: {each['key']} {each['operator']} {json.dumps(each['values'])}")
    show("\n".join(rows))


def run_zonefix(*arguments: str, plane: ControlPlane | None = None) -> None:
    done = zonefix(*arguments, settings=settings_for(plane), cwd=ROOT)
    # A command that writes shows its progress on stderr, before its result.
    output = done.stderr + done.stdout if "--apply" in arguments else done.stdout + done.stderr
    show(f"$ zonefix {shlex.join(arguments)}\n{output}")
    if done.returncode not in (0, 1):  # 1 means that it found problems, which here it should.
        raise DemoError(f"zonefix {arguments[0]} failed")


def settings_for(plane: ControlPlane | None) -> dict[str, str]:
    return {"KUBECONFIG": str(plane.kubeconfig)} if plane else {}


def run_kubectl(plane: ControlPlane, *arguments: str) -> None:
    show(f"$ kubectl {shlex.join(arguments)}\n{plane.kubectl(*arguments)}")


def heading(text: str) -> None:
    print(f"{text}\n{'=' * len(text)}\n", flush=True)


def say(paragraph: str) -> None:
    print(textwrap.fill(paragraph, 100, break_on_hyphens=False), end="\n\n", flush=True)


def show(output: str) -> None:
    print(textwrap.indent(output.rstrip(), "  "), end="\n\n", flush=True)


def main(*, keep: bool = False) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the servers are stopped.
    try:
        on_control_plane(keep=keep)
    except toolchain.UnsupportedPlatformError as error:
        say(f"{error}, so this shows zonefix on files, with no cluster.")
        on_files()


if __name__ == "__main__":
    try:
        main(keep="--keep" in sys.argv)
    except (toolchain.ToolchainError, DemoError, TimeoutError) as failure:
        sys.exit(f"The demo stopped: {failure}")
    except KeyboardInterrupt:
        say("The local cluster has been stopped and removed.")
        sys.exit(0 if "--keep" in sys.argv else 130)
