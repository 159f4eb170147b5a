"""text_sim: how much of the target text can still be read."""

import cmath
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from .findings import Fragment


@dataclass(frozen=True)
class Match:
    similarity: float
    """For the best run of consecutive fragments, so that another sign in the scene costs nothing."""
    whole_image: float
    fragments: Sequence[Fragment]


def normalise(text: str) -> str:
    """Letters with their marks, and digits, whatever their case, width or composition."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return "".join(character for character in folded if unicodedata.category(character)[0] in "LMN")


def reading_order(fragments: Sequence[Fragment]) -> list[Fragment]:
    """Lines from the top and fragments from the left, in the frame of the lettering's own tilt."""
    boxes = [[complex(*corner) for corner in fragment.corners] for fragment in fragments]
    along = sum((right - left) + (low_right - low_left) for left, right, low_right, low_left in boxes)
    level = cmath.rect(1, -cmath.phase(along))
    placed = sorted(
        (
            (sum(box) / 4 * level, abs(box[3] - box[0]), fragment)
            for box, fragment in zip(boxes, fragments, strict=True)
        ),
        key=lambda item: (item[0].real, item[0].imag, item[2].text),
    )
    # Each fragment joins the line whose last fragment is level with it. That also follows a tilt that the
    # reader reported as a staircase of upright boxes.
    lines: list[list[tuple[complex, float, Fragment]]] = []
    for centre, height, fragment in placed:
        offsets = [abs(centre.imag - line[-1][0].imag) / max(height, line[-1][1], 1e-9) for line in lines]
        if min(offsets, default=math.inf) < 0.6:
            lines[offsets.index(min(offsets))].append((centre, height, fragment))
        else:
            lines.append([(centre, height, fragment)])
    lines.sort(key=lambda line: sum(centre.imag for centre, _, _ in line) / len(line))
    return [fragment for line in lines for _, _, fragment in line]


def match_text(fragments: Sequence[Fragment], target: str) -> Match:
    ordered, wanted = reading_order(fragments), normalise(target)
    texts = [normalise(fragment.text) for fragment in ordered]
    best, run = 0.0, ordered[:0]
    for start in range(len(texts)):
        read = ""
        for end in range(start, len(texts)):
            read += texts[end]
            if (similarity := Levenshtein.normalized_similarity(read, wanted)) > best:
                best, run = similarity, ordered[start : end + 1]
            if best * len(read) >= len(wanted):  # anything longer scores less
                break
    return Match(best, Levenshtein.normalized_similarity("".join(texts), wanted), run)
