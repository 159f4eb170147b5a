"""The page's form as options, and which of its fields are at fault."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from occtext.core.errors import InputError
from occtext.core.schema import parse_seeds
from occtext.core.trees import merge
from occtext.render.options import Options
from occtext.render.own_lettering import BOX_ADVICE

EXAMPLE = {"text": "COFFEE", "scene": "a yellow poster", "occluder": "cup"}
"""Every model can draw it."""
FIELDS = ("size", "font", "text", "scene", "occluder", "region", "place", "at", "seeds", "base_prompt", "edit_prompt")
"""Each comes after those that it depends on. Options that name files are left out, and so cannot be sent."""
GENERAL = "form"


class FormError(InputError):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(*faults.values())
        self.faults = faults


def options_of(values: Mapping[str, object], shared: Options) -> Options:
    return replace(shared, **{name: str(values.get(name) or "").strip() or None for name in FIELDS})  # type: ignore[arg-type]


def faults_of(options: Options, check: Callable[[Options], object]) -> dict[str, str]:
    """The fields go one by one into the example, which works. One that breaks it is at fault."""
    working = options_of(EXAMPLE, options)
    faults = {}
    for name in sorted(FIELDS, key=lambda name: getattr(options, name) is None):  # a prompt may replace the scene
        changed = replace(working, **{name: getattr(options, name)})
        try:
            check(changed)
        except InputError as error:
            faults[name] = in_page_words(str(error)) if getattr(options, name) else "This is needed."
        else:
            working = changed
    return faults


def in_page_words(message: str) -> str:
    return message.replace(BOX_ADVICE, "mark the object's place on the picture")


def take_of(options: Options, number: int) -> Options:
    """A poster keeps its seed, and so its lettering. On an artwork another seed also tries another side."""
    if not number:
        return options
    if options.image:
        return replace(options, seeds=str(parse_seeds(options.seeds or 0)[0] + number))
    return replace(options, settings=merge(options.settings, {"layer.seed": number}))
