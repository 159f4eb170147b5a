"""A plug-in's pictures and findings are made again when its code is edited.

Keys of format 1 hold nothing of that code, and must stay. So a store notes the code that it first meets, in the folder
that the plug-in fills. That code keeps the plain keys, and any other has its hash added to them.
"""

from dataclasses import replace

from occtext.core.code_hash import code_hash
from occtext.core.files import write_atomically
from occtext.methods import method_named

from .plan import Arm, Plan
from .store import Store, folder_of

FIRST_CODE = "first-code"


def with_edits(plan: Plan, store: Store) -> Plan:
    edits = {}
    for folder, code in plug_in_code(plan).items():
        first = store.root / folder / FIRST_CODE
        if first.exists() and first.read_text() != code:
            edits[folder] = code
    arms = [corrected(arm, edits.get(folder_of(arm.method))) for arm in plan.arms]
    judges = {folder.removeprefix("findings/"): code for folder, code in edits.items()}
    return replace(plan, arms=arms, edited_judges=judges) if edits else plan


def corrected(arm: Arm, code: str | None) -> Arm:
    if not code:
        return arm
    return replace(arm, recipe=replace(arm.recipe, corrections=(*arm.recipe.corrections, f"code {code}")))


def note_first_code(plan: Plan, store: Store, about_to_fill: str = "") -> None:
    """In the folders that exist, and in those under `about_to_fill`: DVC lets only one stage make each."""
    for folder, code in plug_in_code(plan).items():
        first = store.root / folder / FIRST_CODE
        if not first.exists() and (first.parent.exists() or folder.partition("/")[0] == about_to_fill):
            write_atomically(first, code)


def plug_in_code(plan: Plan) -> dict[str, str]:
    """The hash of each plug-in's code, by the folder of what it makes."""
    codes = {}
    for arm in plan.arms:
        if arm.contents is None and (code := code_hash(type(method_named(arm.method)))):
            codes[folder_of(arm.method)] = code
    for named in plan.experiment.judges():
        if code := code_hash(type(named.judge)):
            codes[f"findings/{named.key}"] = code
    return codes
