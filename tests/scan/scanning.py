"""Scanning a test's world."""

from tests.cluster.world import World, healthy
from zonefix_cli.render.commands import Flags, remedy_fields
from zonefix_cluster.scan import scan
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_core.policy import Policy


def with_dns_spread(world):
    """The builders' world has both DNS replicas on one node, which is a finding."""
    world.get("Pod", "coredns-5d9c-1")["spec"]["nodeName"] = "system-2"
    return world


def plain_world(*zones):
    return with_dns_spread(World(*zones))


def healthy_world():
    return with_dns_spread(healthy())


def state(world, karpenter=None, listed=()):
    cluster = world.cluster(karpenter)
    cluster.listed.update(listed)
    return state_of(cluster)


def scanned(world, policy=None, namespace=None, **inputs):
    return scan(state(world, **inputs), policy or Policy(), namespace)


def found(world, rule, **inputs):
    return {each.name: each for each in scanned(world, **inputs).findings if each.rule == rule}


def advice(finding):
    return remedy_fields(finding.remedy, Flags())["remedy"]


def commands(finding):
    return remedy_fields(finding.remedy, Flags())["commands"]
