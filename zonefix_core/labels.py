"""The labels and annotations that zonefix defines."""

PODS = "zonefix/pods"
SKIP = "zonefix/skip"
ZONAL = "zonefix/zonal"
PROBE = "zonefix/probe"
DISK_SKU = "zonefix/disk-sku"
FIXED = "zonefix/fixed"
