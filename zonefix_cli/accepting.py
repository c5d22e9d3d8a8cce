"""The four ways to accept findings, for `check`, `scan` and `report` alike.

acceptance = Acceptance.from_options(ignore, baseline)
kept, ignored = acceptance.sort(findings, annotated=lambda each: ignored_by(its_object, its_workload))
status = exit_status(kept, fail_on)
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

import typer

from zonefix_cli.errors import FINE, PROBLEMS, CommandError
from zonefix_cli.sources.files.json_reader import read_json
from zonefix_cli.sources.files.text import MIB, FileError, display_name, read_text
from zonefix_core import labels
from zonefix_core.documents import dig, quote
from zonefix_core.rules import RULES

MAX_BASELINE_BYTES = 64 * MIB


class Severity(StrEnum):
    """From the worst down."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


Ignore = Annotated[
    list[str] | None, typer.Option("--ignore", metavar="RULE", help="Accept this rule's findings. Can be repeated.")
]
Baseline = Annotated[
    str | None,
    typer.Option("--baseline", metavar="FILE", help="Accept the findings in an earlier `-o json` of this command."),
]
FailOn = Annotated[Severity, typer.Option("--fail-on", help="The lowest severity that gives exit status 1.")]


class Reported(Protocol):
    @property
    def rule(self) -> str: ...
    @property
    def severity(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def message(self) -> str: ...


R = TypeVar("R", bound=Reported)


class _Entry(NamedTuple):
    """A finding, now or in a baseline."""

    rule: str
    kind: str
    namespace: str
    name: str
    severity: str
    message: str
    file: str  # Only `check` has one.

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """Not the message, whose counts and names change from run to run, nor the place, which moves."""
        return self.rule, self.kind, self.namespace, self.name


class Acceptance(NamedTuple):
    rules: frozenset[str] = frozenset()
    baseline: tuple[_Entry, ...] = ()

    @classmethod
    def from_options(cls, ignore: Sequence[str] | None, baseline: str | None) -> "Acceptance":
        rules = frozenset(rule for text in ignore or () for rule in _rule_ids(text))
        if rules and (unknown := sorted(rules.difference(known_rules()))):
            raise CommandError(f"--ignore: unknown rule {quote(unknown[0])}; the rules are {', '.join(known_rules())}")
        if baseline is None:
            return cls(rules)
        return cls(rules, parse_baseline(read_text(baseline, MAX_BASELINE_BYTES), display_name(baseline)))

    def sort(
        self, findings: Iterable[R], annotated: Callable[[R], Collection[str]] = lambda finding: ()
    ) -> tuple[list[R], list[R]]:
        """The findings that stand and those that are ignored. `annotated` gives the rules that one's object ignores."""
        kept, ignored = [], []
        for finding in findings:
            if finding.rule in self.rules or finding.rule in annotated(finding):
                ignored.append(finding)
            else:
                kept.append(finding)
        if not self.baseline:
            return kept, ignored
        known = _in_baseline([_entry_of(finding) for finding in kept], self.baseline)
        ignored += [kept[index] for index in sorted(known)]
        return [finding for index, finding in enumerate(kept) if index not in known], ignored


def ignored_by(*objects: Any) -> set[str]:
    """The rules that the zonefix/ignore annotations of these objects or templates name. Any may be None."""
    texts = (dig(obj, "metadata", "annotations", labels.IGNORE) for obj in objects)
    return {rule for text in texts if isinstance(text, str) for rule in _rule_ids(text)}


def exit_status(findings: Iterable[Reported], fail_on: Severity = Severity.WARNING) -> int:
    return PROBLEMS if any(finding.severity in _as_bad_as(fail_on) for finding in findings) else FINE


def known_rules() -> list[str]:
    # Imported late, so that a plain `check` doesn't load the cluster model.
    from zonefix_cluster.scan.rules import SCAN_RULES

    return list(dict.fromkeys([*(rule.id for rule in RULES), *(rule.id for rule in SCAN_RULES)]))


def parse_baseline(text: str, name: str) -> tuple[_Entry, ...]:
    documents = [value for value, _ in read_json(text, name)]
    if not documents:
        raise FileError(name, None, "the baseline is empty; a redirect onto it empties it before zonefix can read it")
    entries = []
    for document in documents:
        if not isinstance(rows := dig(document, "findings"), list):
            raise FileError(
                name, None, 'it has no list of "findings"; a baseline is what this command prints with -o json'
            )
        for index, row in enumerate(rows):
            entries.append(_read_entry(row, name, f"findings[{index}]"))
    return tuple(entries)


def _read_entry(row: Any, name: str, place: str) -> _Entry:
    fields = {}
    for field in _Entry._fields:
        value = dig(row, field)
        if value is None and field in ("namespace", "message", "file"):
            value = ""
        if not isinstance(value, str):
            raise FileError(name, None, f"{place}.{field} is missing, or is not text")
        fields[field] = value
    if fields["severity"] not in tuple(Severity):
        raise FileError(name, None, f"{place}.severity should be error, warning or info")
    return _Entry(**fields)


def _entry_of(finding: Reported) -> _Entry:
    identity = finding.rule, finding.kind, finding.namespace, finding.name
    return _Entry(*identity, finding.severity, finding.message, getattr(finding, "file", ""))


def _in_baseline(findings: list[_Entry], baseline: Sequence[_Entry]) -> set[int]:
    """The indexes of the findings that the baseline holds.

    Each entry accepts one finding that is no worse than it was. Close matches are paired first, so that
    of several findings with one identity, the one that is left over is the new one.
    """
    likenesses: tuple[Callable[[_Entry], Hashable], ...] = (
        lambda entry: (entry.identity, entry.file, entry.message),
        lambda entry: (entry.identity, entry.file),
        lambda entry: (entry.identity, entry.message),
        lambda entry: entry.identity,
    )
    matched: set[int] = set()
    unused = Counter(baseline)
    for likeness in likenesses:
        waiting: dict[tuple[Hashable, str], list[_Entry]] = {}
        for entry in unused.elements():
            waiting.setdefault((likeness(entry), entry.severity), []).append(entry)
        for index, finding in enumerate(findings):
            if index in matched:
                continue
            for severity in reversed(_as_bad_as(finding.severity)):
                if entries := waiting.get((likeness(finding), severity)):
                    unused[entries.pop()] -= 1
                    matched.add(index)
                    break
    return matched


def _as_bad_as(severity: str) -> list[str]:
    """That severity and the worse ones, worst first."""
    order: list[str] = [each.value for each in Severity]
    return order[: order.index(severity) + 1]


def _rule_ids(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()
