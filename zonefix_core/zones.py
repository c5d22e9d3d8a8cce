"""How AKS and Kubernetes name zones."""

STANDARD_KEY = "topology.kubernetes.io/zone"
DISK_KEY = "topology.disk.csi.azure.com/zone"
BETA_KEY = "failure-domain.beta.kubernetes.io/zone"
ZONE_KEYS = (DISK_KEY, STANDARD_KEY, BETA_KEY)

# The only renames that the API server allows in a stored volume's affinity.
STABLE_KEYS = {
    BETA_KEY: STANDARD_KEY,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/os": "kubernetes.io/os",
}

# What a node outside any zone may have under the standard key: nothing, or its fault domain.
NON_ZONAL_VALUES = ("", "0", "1", "2", "3", "4")


def is_zonal(value: str) -> bool:
    """Whether a label value names a real zone. A bare "1" is a fault domain, never zone 1."""
    return value != "" and not value.isdigit()
