from zonefix_core.claims import access_modes, is_on_disk
from zonefix_core.documents import dig
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import claim, deployment, storage_class
from zonefix_core.subject import Subject
from zonefix_core.views import CLAIM

_CANNOT = "it asks for a ReadWriteMany file system, which an Azure disk can't give"


def inspect(subject: Subject) -> Finding | None:
    if "ReadWriteMany" not in access_modes(subject.view) or dig(subject.view, "spec", "volumeMode") == "Block":
        return None
    return Finding(("spec", "accessModes"), _CANNOT) if is_on_disk(subject.view, subject.lookup) else None


_TEMPLATE = {"spec": claim("ReadWriteMany")["spec"]}
_WITH_EPHEMERAL = deployment(1, volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": _TEMPLATE}}])

RULE = Rule(
    id="claim-rwx-disk",
    target=CLAIM,
    summary="A ReadWriteMany file system on an Azure disk",
    why="The driver shares a disk between nodes only as a raw block device. It refuses this claim, so no pod starts.",
    remedy="use a ZRS Azure Files class to share it; or use ReadWriteOnce, with strategy Recreate in a Deployment",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    inspect=inspect,
    details="It covers claim templates too. The input must show the claim's class or volume.",
    examples=(
        Example("A ReadWriteMany claim of a disk class", claim("ReadWriteMany"), _CANNOT, beside=(storage_class(),)),
        Example(
            "A ReadWriteMany ephemeral volume of a disk class", _WITH_EPHEMERAL, _CANNOT, beside=(storage_class(),)
        ),
        Example("A shared block device", claim("ReadWriteMany", volumeMode="Block"), beside=(storage_class(),)),
        Example("A file share", claim("ReadWriteMany"), beside=(storage_class(provisioner="file.csi.azure.com"),)),
        Example("A claim whose class isn't in the input", claim("ReadWriteMany")),
    ),
)
