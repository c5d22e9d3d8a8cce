"""Commands and remedies as text that is safe to paste."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zonefix_cli.render.paragraphs import print_labelled, sentence
from zonefix_cli.render.terminal import styled
from zonefix_cli.sources.files.yaml_writer import to_flow, to_yaml
from zonefix_cluster.findings import Command, Remedy, Step, Variable
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner
from zonefix_core.documents import Json

# The shell refuses this while it is unset. An empty context would mean whichever is current.
UNSET_CONTEXT = Variable("{CONTEXT:?}")

_WIDEST_FLOW = 100


class Flags(NamedTuple):
    """What a printed command needs to reach the cluster that was examined, and not whichever is current."""

    cluster: tuple[str, ...] = ()  # --kubeconfig and --context, which kubectl takes too.
    inputs: tuple[str, ...] = ()  # --from, --disks and the others that only zonefix takes.


def command_text(command: Command, flags: Flags) -> str:
    if command.program == "kubectl":
        arguments = (*flags.cluster, *command.arguments)
    elif command.program == "zonefix":
        arguments = (*command.arguments, *_cluster_for(command, flags), *_inputs_for(command, flags))
    else:
        arguments = command.arguments
    words = [f'"${each}"' if isinstance(each, Variable) else shlex.quote(each) for each in arguments]
    redirect = f" > {shlex.quote(command.saves_to)}" if command.saves_to else ""
    return " ".join([command.program, *words]) + redirect


def _cluster_for(command: Command, flags: Flags) -> tuple[str, ...]:
    """A write that was planned on files must not go to whichever cluster is current: a zone's name fits many."""
    leaves_the_files = "--from" in flags.inputs and not command.reads_inputs
    return ("--context", UNSET_CONTEXT) if leaves_the_files and "--apply" in command.arguments else flags.cluster


def _inputs_for(command: Command, flags: Flags) -> tuple[str, ...]:
    """--azure takes the place of records that will be outdated. Beside a dump they stay, since it doesn't change."""
    if not command.reads_inputs:
        return ()
    pairs = list(zip(flags.inputs[::2], flags.inputs[1::2], strict=False))  # Only --azure has no value, and it is last.
    given = {option for option, _ in pairs}
    if "--from" in given or given.isdisjoint(command.outdated):
        return flags.inputs
    return (*(word for pair in pairs if pair[0] not in command.outdated for word in pair), "--azure")


def remedy_text(remedy: Remedy, flags: Flags) -> str:
    """A remedy on one line, as the JSON output has it."""
    return ". Then ".join(_step_text(step, flags) for step in remedy.steps)


def remedy_fields(remedy: Remedy, flags: Flags) -> Json:
    """A remedy's keys in a JSON row. `owner` is the first that a step has, and `manifest` has a document for each."""
    fields: Json = {
        "remedy": remedy_text(remedy, flags),
        "commands": [command_text(each, flags) for each in remedy.commands],
    }
    if owner := next((step.owner for step in remedy.steps if step.owner), None):
        fields["owner"] = owner_fields(owner)
    if manifests := [manifest_text(step) for step in remedy.steps if step.manifest]:
        fields["manifest"] = "---\n".join(manifests)
    return fields


def owner_fields(owner: ObjectOwner | None) -> Json | None:
    if owner is None:
        return None
    return {"tool": owner.tool.value, "name": owner.name, "namespace": owner.namespace, "kind": owner.kind}


def manifest_text(step: Step) -> str:
    """A step's manifest as a YAML document. Empty if it has none."""
    return to_yaml([step.manifest]) if step.manifest else ""


def manifest_lines(step: Step) -> list[str]:
    """The fields to set in an owner's source, in a few lines of YAML. The step's advice names the object."""
    if not (step.owner and step.manifest):
        return []
    fields = {key: value for key, value in step.manifest.items() if key not in ("apiVersion", "kind", "metadata")}
    if marks := {key: value for key, value in step.manifest["metadata"].items() if key not in ("name", "namespace")}:
        fields = {"metadata": marks, **fields}
    return list(_short_yaml(fields, ""))


def aside_for(remedies: Sequence[Remedy]) -> str:
    """What to add to the first of several remedies, if it is printed for them all."""

    def particulars(remedy: Remedy) -> list[object]:
        return [(step.commands, step.owner, step.manifest) for step in remedy.steps]

    first = particulars(remedies[0])
    return " (here for the first)" if any(particulars(each) != first for each in remedies[1:]) else ""


def print_remedy(
    label: str, remedy: Remedy, flags: Flags, *, indent: int, width: int, as_sentences: bool = False, aside: str = ""
) -> None:
    """Prints a remedy, with each command on one unbroken line. `aside` follows advice that has commands or an owner."""
    for number, step in enumerate(remedy.steps):
        advice = f"then {step.advice}" if number else step.advice
        lines = manifest_lines(step)
        if step.commands or lines:
            advice += f"{aside}:"
        elif step.owner:
            advice += aside
        print_labelled("" if number else label, sentence(advice) if as_sentences else advice, indent, width)
        for line in lines:
            print(" " * (indent + width + 2) + styled(line, "green"))
        if lines and step.commands:
            print_labelled("", "Once that is deployed:" if as_sentences else "once that is deployed:", indent, width)
        for command in step.commands:
            print(" " * (indent + width + 2) + styled(command_text(command, flags), "blue"))


def _short_yaml(fields: Json, indent: str) -> Iterator[str]:
    """Block style down to the parts that fit on a line."""
    for key, value in fields.items():
        start = f"{indent}{to_flow(key)}:"
        if len(line := f"{start} {to_flow(value)}") <= _WIDEST_FLOW or not isinstance(value, dict | list):
            yield line
            continue
        yield start
        if isinstance(value, dict):
            yield from _short_yaml(value, f"{indent}  ")
            continue
        for item in value:
            if len(line := f"{indent}- {to_flow(item)}") <= _WIDEST_FLOW or not isinstance(item, dict):
                yield line
            else:
                first, *others = _short_yaml(item, f"{indent}  ")
                yield from (f"{indent}- {first.lstrip()}", *others)


def _step_text(step: Step, flags: Flags) -> str:
    commands = " && ".join(command_text(each, flags) for each in step.commands)
    return f"{step.advice}: {commands}" if commands else step.advice
