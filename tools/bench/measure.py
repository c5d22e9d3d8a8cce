"""Timing rivals side by side, and reporting their ratios."""

import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    value: float
    target: float | None  # The most that it may be. None if it is only reported.
    detail: str = ""
    unit: str = "x"

    @property
    def missed(self) -> bool:
        return self.target is not None and self.value > self.target


def interleaved(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each one's median seconds. Taking turns, in a changing order, shares out the machine's moods."""
    order, shuffler = list(rivals), random.Random(0)
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + (warm_up := max(rounds // 10, 1))):
        shuffler.shuffle(order)
        for name in order:
            started = time.perf_counter()
            rivals[name]()
            samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(each[warm_up:]) for name, each in samples.items()}


def ratio(what: str, ours: float, baseline: float, target: float | None) -> Figure:
    return Figure(what, ours / baseline, target, f"{_shown(ours)} against {_shown(baseline)}")


def ratio_with_floor(what: str, ours: float, baseline: float, floor: float, target: float | None) -> Figure:
    """Where the floor leaves the target no room, the figure is held to within a tenth of the floor instead."""
    figure = ratio(what, ours, baseline, target)
    if target is not None:
        target = max(target, round(1.1 * floor / baseline, 2))
    return figure._replace(target=target, detail=f"{figure.detail}; floor {floor / baseline:.2f}")


def _shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def report(figures: Iterable[Figure]) -> bool:
    """Print each figure as it comes. True if every target was met."""
    met = True
    for each in figures:
        target = "" if each.target is None else f"{'MISSED' if each.missed else 'ok'}, at most {each.target:g}"
        print(f"  {each.what:<62} {each.value:6.2f} {each.unit:<5} {target:<20} {each.detail}".rstrip(), flush=True)
        met &= not each.missed
    return met
