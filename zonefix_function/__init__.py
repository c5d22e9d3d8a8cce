"""The webhook's HTTP behaviour, shared by the Function App and `zonefix serve`. No Python name is public."""

__all__: list[str] = []
