"""Whether one node selector reaches nodes that another doesn't, over every node that could exist.

Each label is an axis with finitely many values worth telling apart, and each term is a box in that
space. So the question is whether some box of one selector sticks out of the other's boxes.
"""

from collections.abc import Iterator, Sequence

from zonefix_core.selectors import as_integer, expressions, fields, is_empty, satisfies
from zonefix_core.views import Requirement, Term
from zonefix_core.zones import DISK_KEY, NON_ZONAL_VALUES, STANDARD_KEY, is_zonal

Axis = tuple[str, str]
Box = dict[Axis, frozenset[str | None]]

# The problem is exponential at worst. Real affinities take under a thousand steps.
_STEPS = 50_000
_UNNAMED = "\0"  # Stands for every value that no requirement mentions.
_ZONE_AXIS = ("label", STANDARD_KEY)


class TooComplexError(Exception):
    """The answer would take longer than a review may."""


def reaches_beyond(terms: Sequence[Term], others: Sequence[Term]) -> bool:
    """Whether some node is selected by `terms` and not by `others`."""
    space = _Space([*terms, *others])
    covers = space.boxes(others)
    pending = [(box, 0) for box in space.boxes(terms)]
    while pending:
        box, tried = pending.pop()
        if tried == len(covers):
            return True
        pending.extend((piece, tried + 1) for piece in space.subtract(box, covers[tried]))
    return False


def _requirements(term: Term) -> Iterator[tuple[Axis, Requirement]]:
    for each in expressions(term):
        if each.get("key") == DISK_KEY:
            yield _ZONE_AXIS, each  # On AKS the disk key follows from the standard one, so the two are one axis.
        else:
            yield ("label", each.get("key") or ""), each
    for each in fields(term):
        yield ("field", each.get("key") or ""), each


def _holds(value: str | None, requirement: Requirement) -> bool:
    if requirement.get("key") == DISK_KEY and value is not None and not is_zonal(value):
        value = ""
    return satisfies(value, requirement)


class _Space:
    def __init__(self, terms: Sequence[Term]) -> None:
        self._steps_left = _STEPS
        axes: dict[Axis, set[str | None]] = {}
        for term in terms:
            for axis, requirement in _requirements(term):
                values = axes.setdefault(axis, {_UNNAMED})
                if axis[0] == "label":
                    values.add(None)  # A node may lack a label, but not a field.
                for value in requirement.get("values") or ():
                    values.add(value)
                    if (number := as_integer(value)) is not None:
                        # "+7" is the number 7 and yet differs from the text "7".
                        values.update(f"{number + step:+}" for step in (-1, 0, 1))
        if _ZONE_AXIS in axes:
            axes[_ZONE_AXIS].update(NON_ZONAL_VALUES)
        self._axes = {axis: frozenset(values) for axis, values in axes.items()}

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooComplexError

    def boxes(self, terms: Sequence[Term]) -> list[Box]:
        if not terms:
            return [{}]
        boxes = [self._box(term) for term in terms if not is_empty(term)]
        return [box for box in boxes if all(box.values())]

    def _box(self, term: Term) -> Box:
        box: Box = {}
        for axis, requirement in _requirements(term):
            values = box.get(axis, self._axes[axis])
            self._spend(len(values) * (1 + len(requirement.get("values") or ()) // 100))
            box[axis] = frozenset(value for value in values if _holds(value, requirement))
        return box

    def subtract(self, box: Box, cover: Box) -> list[Box]:
        """The parts of `box` outside `cover`."""
        pieces, rest = [], dict(box)
        for axis, covered in cover.items():
            values = rest.get(axis, self._axes[axis])
            self._spend(len(rest) + len(values) // 10 + 1)
            if values.isdisjoint(covered):
                return [box]
            if outside := values - covered:
                pieces.append({**rest, axis: outside})
            rest[axis] = values & covered
        return pieces
