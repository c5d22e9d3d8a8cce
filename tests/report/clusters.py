"""The objects and clusters that the report's tests share."""

APPS = ["apps-1", "apps-2", "apps-3"]
PROBED = [{"name": "app", "image": "app", "readinessProbe": {"tcpSocket": {"port": 80}}}]


def pool_record(name, *zones, **fields):
    return {
        "name": name,
        "mode": "User",
        "vmSize": "Standard_D4s_v5",
        "availabilityZones": list(zones) or None,
        "enableAutoScaling": True,
        "count": 3,
        "minCount": 3,
        "maxCount": 9,
        "upgradeSettings": {"maxSurge": "3"},
        **fields,
    }


def aks_record(*user_pools, **fields):
    """As `az aks show` prints a cluster that follows Microsoft's advice."""
    system = pool_record("system", "1", "2", "3", mode="System", nodeTaints=["CriticalAddonsOnly=true:NoSchedule"])
    return {
        "name": "prod",
        "location": "eastus2",
        "sku": {"name": "Base", "tier": "Standard"},
        "networkProfile": {"loadBalancerSku": "standard", "outboundType": "loadBalancer"},
        "autoScalerProfile": {"balanceSimilarNodeGroups": "true"},
        "agentPoolProfiles": [system, *user_pools],
        **fields,
    }


def budget_for(app, namespace="shop"):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1},
    }


def autoscaler_of(app):
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": app, "namespace": "shop"},
        "spec": {"scaleTargetRef": {"kind": "Deployment", "name": app}, "maxReplicas": 9},
    }
