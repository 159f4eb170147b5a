"""Errors and notes whose message is meant for the user."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches

CLEAR_LINE = "\r\x1b[K"


class OcctextError(Exception):
    """Names its cause and its fix, so the command line prints it without a traceback."""


class InputError(OcctextError, ValueError):
    """A scenario, setting or argument that cannot be used."""


class SetupError(OcctextError):
    """Weights, hardware or a service that the work needs and does not have."""


class CancelledError(OcctextError):
    def __init__(self) -> None:
        super().__init__("the picture was cancelled")


class NoObjectError(OcctextError):
    """The model drew nothing that could be cut out as the occluder."""


class NonFiniteError(OcctextError):
    """Denoising ended in NaN or infinity, which would decode to a black picture."""

    def __init__(self) -> None:
        super().__init__("the latents are not finite: check the weights, or try a wider precision or a weaker prior")


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    known = sorted(known)
    nearest = get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
    return InputError(f"unknown {kind} {name!r}: {hint}")


def note(message: object) -> None:
    say(f"note: {message}")


def say(line: str) -> None:
    """On a terminal, in place of any progress bar, which is then drawn again below."""
    print(CLEAR_LINE + line if sys.stderr.isatty() else line, file=sys.stderr, flush=True)
