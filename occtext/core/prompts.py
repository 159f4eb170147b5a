"""The two prompts of a scene, and where the lettering and the occluder stand in them."""

from __future__ import annotations

import re
import unicodedata

Span = tuple[int, int]
QUOTES = "\"'“”‘’„«»「『"
PASTED = re.compile("[\u00ad\u200b\u2060\ufeff]")
"""The soft hyphen, and spaces of no width. Joiners are kept, because they change the letters beside them."""
DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def is_right_to_left(character: str) -> bool:
    return character.isalpha() and unicodedata.bidirectional(character) in ("R", "AL")


def without_invisibles(text: str) -> str:
    """Copying from a page or a chat brings these along. Direction marks matter only where two directions meet."""
    text = PASTED.sub("", text)
    if DIRECTION_MARKS.search(text) and not any(map(is_right_to_left, text)):
        return DIRECTION_MARKS.sub("", text)
    return text


def one_line(text: str) -> str:
    return " ".join(text.split())


def without_article(occluder: str) -> str:
    return re.sub(r"^(an?|the) ", "", occluder, flags=re.IGNORECASE).rstrip(".")


def base_prompt(scene: str, text: str) -> str:
    return f'{scene} with the text "{one_line(text)}"'


def edit_prompt(scene: str, text: str, occluder: str) -> str:
    return with_occluder(base_prompt(scene, text), occluder)


def with_occluder(prompt: str, occluder: str) -> str:
    return f"{prompt}, partly hidden by the {occluder} in front of it"


def object_prompt(occluder: str) -> str:
    return f"a {occluder}"


def find_text(prompt: str, text: str) -> Span | None:
    """The lettering: in quotes if it stands in any, and in its own case if it can."""
    phrase = re.escape(one_line(text))
    quoted = (rf'(?<="){phrase}(?=")', rf"(?<=[{QUOTES}]){phrase}(?=[.,!]?[{QUOTES}」』])")
    for pattern in (*quoted, rf"(?<!\w){phrase}(?!\w)"):
        if match := re.search(pattern, prompt) or re.search(pattern, prompt, re.IGNORECASE):
            return match.span()
    return None


def find_occluder(prompt: str, occluder: str, text: str) -> Span | None:
    """The last mention outside the lettering, so that a bear can stand in front of BEAR."""
    start, end = find_text(prompt, text) or (0, 0)
    mentions = re.finditer(rf"(?<!\w){re.escape(occluder)}(?:e?s)?(?!\w)", prompt, re.IGNORECASE)
    outside = [match.span() for match in mentions if match.end() <= start or match.start() >= end]
    return outside[-1] if outside else None
