"""text_sim: how much of the target text can still be read."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from .findings import Fragment
from .reading_order import reading_orders

READABLE = 0.75


@dataclass(frozen=True)
class Match:
    similarity: float
    """For the best run of consecutive fragments, so that another sign in the scene costs nothing."""
    whole_image: float
    fragments: Sequence[Fragment]


@lru_cache(maxsize=4096)  # a report sees each target and most readings many times
def normalise(text: str) -> str:
    """Letters with their marks, and digits, whatever their case, width or composition."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return "".join(character for character in folded if unicodedata.category(character)[0] in "LMN")


def match_text(fragments: Sequence[Fragment], target: str) -> Match:
    """In the reading order that matches best."""
    matches = (match_in_order(ordered, fragments, normalise(target)) for ordered in reading_orders(fragments, target))
    return max(matches, key=lambda match: match.similarity)


def match_in_order(ordered: Sequence[Fragment], everything: Sequence[Fragment], wanted: str) -> Match:
    texts = [normalise(fragment.text) for fragment in ordered]
    best = 0.0
    run = ordered[:0]
    for start in range(len(texts)):
        read = ""
        for end in range(start, len(texts)):
            read += texts[end]
            if (similarity := Levenshtein.normalized_similarity(read, wanted)) > best:
                best = similarity
                run = ordered[start : end + 1]
            if best * len(read) >= len(wanted):  # anything longer scores less
                break
    crosswise = sorted(normalise(fragment.text) for fragment in everything if fragment not in ordered)
    return Match(best, Levenshtein.normalized_similarity("".join(texts + crosswise), wanted), run)


def reads(similarity: float, text: str) -> bool:
    """A word of three letters may lose one, or no object could hide any. A shorter one may not."""
    return similarity >= (0.66 if len(normalise(text)) == 3 else READABLE)
