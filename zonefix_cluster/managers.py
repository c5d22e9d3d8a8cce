from zonefix_cluster.snapshot.managers import KUBECTL as KUBECTL
from zonefix_cluster.snapshot.managers import managed_by as managed_by
from zonefix_cluster.snapshot.managers import manifest_is_merged as manifest_is_merged
