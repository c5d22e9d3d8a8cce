from collections.abc import Iterator
from datetime import datetime

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.volumes import by_repair
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.rules.class_zone_terms import split_in
from zonefix_cluster.scan.samples import EARLIER, LATER, ZONE_1, ZONE_2, disk, stored
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import reference_to
from zonefix_cluster.volumes.faults import SplitTerms
from zonefix_core.admission_policy import policy_and_binding
from zonefix_core.policy import Policy
from zonefix_core.rules import class_zone_terms, pv_zone_terms
from zonefix_core.samples import split_terms, term
from zonefix_core.webhook_config import Destination, configurations

_VERIFY = "find the cause with zonefix verify"
_FOR_A_CLASS = Remedy.of(f"{_VERIFY}, and {class_zone_terms.RULE.remedy}")


def find(survey: Survey) -> Iterator[Problem]:
    admission = survey.admission
    for each in survey.disk_volumes:
        if not each.assessment.find(SplitTerms) or each.is_skipped:
            continue
        by_policy = admission.policy_was_due(each.obj, each.volume.terms)
        if by_policy:
            message = _message("the admission policy", admission.policy_since)
        elif since := admission.webhook_due_since(each.obj, kinds.VOLUME, pv_zone_terms.RULE):
            message = _message("the webhook's configuration", since)
        else:
            continue
        remedy = by_repair(each.volume, survey.state, f"{_VERIFY}, and merge its terms")
        yield Problem(each.reference, message, remedy, variant=by_policy)
    for stored_class in survey.cluster.all(kinds.STORAGE_CLASS):
        since = admission.webhook_due_since(stored_class, kinds.STORAGE_CLASS, class_zone_terms.RULE)
        if since and split_in(stored_class):
            yield Problem(reference_to(stored_class), _message("the webhook's configuration", since), _FOR_A_CLASS)


def _message(installed: str, since: datetime) -> str:
    return f"it was created after {installed} ({since:%Y-%m-%dT%H:%M:%SZ}), and its zones are still split"


_WEBHOOK = tuple(map(stored, configurations(Policy(), Destination("https://example.test"))))
_POLICY = tuple(map(stored, policy_and_binding()))
_NEW = disk(split_terms(), creationTimestamp=LATER)
_UNUSUAL = disk([term(ZONE_1), term(ZONE_2)], creationTimestamp=LATER)

RULE = ScanRule(
    id="webhook-missed",
    severity="warning",
    summary="A volume or class that the webhook or the admission policy should have fixed, and didn't",
    why=(
        "The webhook fails open, so an object that is created while it is down, slow or in DRY_RUN goes in unchanged, "
        "and nothing else tells you. The policy has no such gaps, so a volume that it missed means that it was edited "
        "or switched off."
    ),
    remedy="find the cause with zonefix verify, and fix the volumes with zonefix repair",
    details=(
        "It lists what was created in a later second than the `zonefix-volumes` mutating configuration, which that "
        "configuration sends to a rule in `fix` mode, and which that rule would still change. Of the policy it expects "
        "only the form that the driver writes, from two seconds after it was installed."
    ),
    find=find,
    examples=(
        ScanExample("A split volume that is newer than the webhook", (*_WEBHOOK, *_NEW), "warning"),
        ScanExample("A split volume that is newer than the policy", (*_POLICY, *_NEW), "warning"),
        ScanExample(
            "A form that the policy leaves to the webhook, with both", (*_WEBHOOK, *_POLICY, *_UNUSUAL), "warning"
        ),
        ScanExample("A form that the policy leaves to the webhook, with the policy alone", (*_POLICY, *_UNUSUAL)),
        ScanExample(
            "A volume of the same second", (*_WEBHOOK, *_POLICY, *disk(split_terms(), creationTimestamp=EARLIER))
        ),
    ),
)
