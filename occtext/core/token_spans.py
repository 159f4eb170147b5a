"""Which of a prompt's tokens are the lettering and the occluder, under any fast tokenizer."""

from __future__ import annotations

from dataclasses import dataclass

from tokenizers import Tokenizer

from .errors import InputError
from .prompts import (
    QUOTES,
    Span,
    find_occluder,
    find_text,
)


@dataclass(frozen=True)
class Locator:
    """Finds tokens by character span, because quotes and words merge with their neighbours."""

    tokenizer: Tokenizer
    limit: int
    preamble: str = ""
    """What the model reads before every prompt."""

    def text(self, prompt: str, text: str, anchor: str = "phrase") -> tuple[int, ...]:
        """Q of Eq. 7."""
        span = find_text(prompt, text)
        if span and anchor == "quote":
            if span[0] == 0 or prompt[span[0] - 1] not in QUOTES:
                raise InputError(f"mask.text_anchor=quote needs {text!r} to stand in quotation marks")
            span = (span[0] - 1, span[0])
        return self.tokens(prompt, span, f"the text {text!r}")

    def occluder(self, prompt: str, occluder: str, text: str) -> tuple[int, ...]:
        """O of Eq. 10."""
        return self.tokens(prompt, find_occluder(prompt, occluder, text), f"the occluder {occluder!r}")

    def tokens(self, prompt: str, span: Span | None, what: str) -> tuple[int, ...]:
        encoding = self.tokenizer.encode(self.preamble + prompt, add_special_tokens=False)
        start, end = (len(self.preamble) + place for place in span) if span else (0, 0)
        found = tuple(
            index
            for index, (token, (first, last)) in enumerate(zip(encoding.tokens, encoding.offsets, strict=True))
            if first < end and last > start and token != "▁"
        )
        if not found:
            raise InputError(f"{what} is not in the prompt {prompt!r}")
        if found[-1] >= self.limit - 1:  # the last place belongs to the end-of-text token
            raise InputError(
                f"{what} ends at token {found[-1] + 1}, past the {self.limit - 1} that the model reads: "
                "shorten the prompt, or name it earlier"
            )
        return found

    def unknown_words(self, prompt: str) -> list[str]:
        missing = self.tokenizer.token_to_id("<unk>")
        return [word for word in prompt.split() if missing in self.tokenizer.encode(word).ids]


def without_length_limit(serialised: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(serialised)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
