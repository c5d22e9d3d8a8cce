"""Carrying out repairs. This is the only part of zonefix that changes stored objects."""
