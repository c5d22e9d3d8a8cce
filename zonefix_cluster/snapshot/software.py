"""How many replicas common software needs, and how to know it by its pods' labels and owners."""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from zonefix_cluster.snapshot.objects import Labels


class Need(Enum):
    ONE = auto()
    MAJORITY = auto()
    BY_REPLICATION = auto()  # It elects nobody, but how many it needs depends on how its data is replicated.
    UNKNOWN = auto()


class Software(NamedTuple):
    need: Need
    name: str = ""
    # The label that names its cluster. All members vote together, even those of different controllers.
    cluster_key: str = ""


_STRIMZI, _ELASTIC = "strimzi.io/cluster", "elasticsearch.k8s.elastic.co/cluster-name"
_OPENSEARCH, _INSTANCE = "opster.io/opensearch-cluster", "app.kubernetes.io/instance"

# The first that matches decides, so a role that votes comes before one that doesn't.
_BY_LABEL = (
    ("strimzi.io/controller-role", "true", Software(Need.MAJORITY, "Kafka controllers", _STRIMZI)),
    ("strimzi.io/component-type", "zookeeper", Software(Need.MAJORITY, "ZooKeeper")),
    ("strimzi.io/broker-role", "true", Software(Need.BY_REPLICATION)),
    ("strimzi.io/component-type", "kafka", Software(Need.BY_REPLICATION)),
    ("strimzi.io/component-type", "kafka-connect", Software(Need.ONE)),
    ("elasticsearch.k8s.elastic.co/node-master", "true", Software(Need.MAJORITY, "Elasticsearch masters", _ELASTIC)),
    ("elasticsearch.k8s.elastic.co/node-master", "false", Software(Need.BY_REPLICATION)),
    ("opensearch.role", "cluster_manager", Software(Need.MAJORITY, "OpenSearch managers", _OPENSEARCH)),
    ("opensearch.role", "master", Software(Need.MAJORITY, "OpenSearch managers", _OPENSEARCH)),
    ("cnpg.io/podRole", "instance", Software(Need.ONE)),
    ("application", "spilo", Software(Need.ONE)),
)

_NAME_KEYS = ("app.kubernetes.io/name", "app", "k8s-app")
_COMPONENT_KEY = "app.kubernetes.io/component"
_BY_COMPONENT = {
    ("kafka", "controller-eligible"): Software(Need.MAJORITY, "Kafka controllers", _INSTANCE),
    ("kafka", "controller"): Software(Need.MAJORITY, "Kafka controllers", _INSTANCE),
    ("kafka", "broker"): Software(Need.BY_REPLICATION),
    ("elasticsearch", "master"): Software(Need.MAJORITY, "Elasticsearch masters", _INSTANCE),
    ("elasticsearch", "data"): Software(Need.BY_REPLICATION),
    ("opensearch", "master"): Software(Need.MAJORITY, "OpenSearch managers", _INSTANCE),
    ("opensearch", "data"): Software(Need.BY_REPLICATION),
    ("mongodb", "mongodb"): Software(Need.MAJORITY, "MongoDB", _INSTANCE),
    ("mongodb", "arbiter"): Software(Need.MAJORITY, "MongoDB", _INSTANCE),
}
_BY_NAME = {
    "cockroachdb": Software(Need.MAJORITY, "CockroachDB"),
    "consul": Software(Need.MAJORITY, "Consul"),
    "etcd": Software(Need.MAJORITY, "etcd"),
    "mariadb-galera": Software(Need.MAJORITY, "Galera"),
    "mongodb": Software(Need.MAJORITY, "MongoDB"),
    "rabbitmq": Software(Need.MAJORITY, "RabbitMQ"),
    "zookeeper": Software(Need.MAJORITY, "ZooKeeper"),
    "alertmanager": Software(Need.ONE),
    "prometheus": Software(Need.ONE),
    "thanos-ruler": Software(Need.ONE),
}
_BY_OWNER = {
    "CrdbCluster": _BY_NAME["cockroachdb"],
    "EtcdCluster": _BY_NAME["etcd"],
    "MongoDBCommunity": _BY_NAME["mongodb"],
    "RabbitmqCluster": _BY_NAME["rabbitmq"],
    "ZookeeperCluster": _BY_NAME["zookeeper"],
    "KRaftController": Software(Need.MAJORITY, "Kafka controllers"),
    "Alertmanager": Software(Need.ONE),
    "Prometheus": Software(Need.ONE),
    "PrometheusAgent": Software(Need.ONE),
    "ThanosRuler": Software(Need.ONE),
}


def software_of(labels: Labels, owner_kinds: Collection[str]) -> Software | None:
    """For a stateful pod. An exporter or an operator, which is a Deployment, often carries the same labels."""
    for key, value, software in _BY_LABEL:
        if labels.get(key) == value:
            return software
    if "cnpg.io/cluster" in labels:
        return Software(Need.ONE)
    component = labels.get(_COMPONENT_KEY, "")
    for name in filter(None, map(labels.get, _NAME_KEYS)):
        if found := _BY_COMPONENT.get((name, component)) or _BY_NAME.get(name):
            return found
    return next(filter(None, map(_BY_OWNER.get, owner_kinds)), None)
