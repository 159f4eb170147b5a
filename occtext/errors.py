"""The errors that a plug-in raises, or a caller catches."""

from occtext.core.errors import CancelledError, InputError, OcctextError, SetupError

__all__ = ["CancelledError", "InputError", "OcctextError", "SetupError"]
