"""The answer of `plan`, as JSON and as text."""

from collections.abc import Sequence

from zonefix_cli.render.commands import Flags, command_text, manifest_text, owner_fields, print_remedy
from zonefix_cli.render.paragraphs import print_labelled, sentence
from zonefix_cli.render.terminal import counted, plain, styled
from zonefix_cluster.findings import Remedy
from zonefix_cluster.plan.result import Plan, PlanStep
from zonefix_cluster.wording import full_name, listed
from zonefix_core.documents import Json

_INDENT, _LABEL_WIDTH = 4, 6


def document(plan: Plan, flags: Flags) -> Json:
    return {
        "steps": [_step_row(each, flags) for each in plan.steps],
        "left": [{**each.workload._asdict(), "reason": each.reason} for each in plan.left],
    }


def _step_row(planned: PlanStep, flags: Flags) -> Json:
    step = planned.step
    return {
        "title": planned.title,
        "why": planned.why,
        "how": step.advice,
        "workloads": [f"{each.namespace}/{each.kind}/{each.name}" for each in planned.workloads],
        "owner": owner_fields(step.owner),
        "manifest": manifest_text(step) or None,
        "commands": [command_text(each, flags) for each in step.commands],
        "restarts": step.restarts,
    }


def headline(plan: Plan, doubts: Sequence[str]) -> str:
    """The outcome, with whatever its good news rests on."""
    met, judged = plan.judged - len(plan.left), counted(plan.judged, "workload")
    if plan.closed_zones:
        return f"See to {listed(plan.closed_zones)} first, and ask for a plan again once every zone is in use."
    if not plan.judged:
        return "There is nothing to plan: no workload here has an objective."
    if plan.steps:
        opening = f"After the {'step' if len(plan.steps) == 1 else f'{len(plan.steps):,} steps'} below, "
    else:
        opening = "There is no step, only choices for you: " if plan.left else "There is nothing to do: "
    share = f"{met:,} of {judged}" if plan.left else f"all {judged}" if met > 1 else "the one workload"
    text = f"{opening}{share} with an objective {'meets' if met == 1 else 'meet'} it whichever zone fails"
    text += ", as far as the input shows" if plan.unseen else ""
    text += f"; but {listed(doubts)}." if doubts else "."
    return f"{text} The input lacks {listed(plan.unseen)}, which could change that." if plan.unseen else text


def print_plan(plan: Plan, doubts: Sequence[str], flags: Flags) -> None:
    print_labelled("", headline(plan, doubts), indent=0, width=0)
    for number, planned in enumerate(plan.steps, 1):
        step = planned.step
        print(f"\n{f'{number}.':<{_INDENT}}{styled(planned.title, 'bold')}")
        print_labelled("Why", sentence(planned.why), _INDENT, _LABEL_WIDTH)
        if step.owner and not step.manifest and step.commands:
            print_labelled("Owner", sentence(str(step.owner)), _INDENT, _LABEL_WIDTH)
        print_remedy("Do", Remedy((step,)), flags, indent=_INDENT, width=_LABEL_WIDTH, as_sentences=True)
    if plan.left:
        print(f"\n{styled('Left for you to decide', 'bold')}")
    for each in plan.left:
        print(" " * _INDENT + plain(full_name(each.workload)))
        print_labelled("", sentence(each.reason), _INDENT + 2, 0)
