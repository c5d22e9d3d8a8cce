"""Ctrl-C, SIGTERM and a hang-up ask an operation to stop where that is safe. A second Ctrl-C stops it at once."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from zonefix_cli.render.terminal import note


@dataclass
class Interrupts:
    received: bool = False


def tell(text: str) -> None:
    """A line on stderr that can't end the operation. After a hang-up there is no terminal to write to."""
    with suppress(OSError):
        note(text)


@contextmanager
def deferring_interrupts(earlier: Interrupts | None = None) -> Iterator[Interrupts]:
    interrupts = earlier or Interrupts()

    def defer(number: int, frame: object) -> None:
        if interrupts.received and number == signal.SIGINT:
            raise KeyboardInterrupt
        interrupts.received = True
        tell("stopping as soon as that is safe; interrupt again to stop at once")

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous = {number: signal.signal(number, defer) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
