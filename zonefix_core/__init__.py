"""The decisions of zonefix: no I/O, clock, environment or logging.

The supported interface is HTTP and the command line. No Python name is public.
"""

__all__: list[str] = []
