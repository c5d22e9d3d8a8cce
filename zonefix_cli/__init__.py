"""The `zonefix` command. No Python name is public."""

__all__: list[str] = []
