"""The errors that a plug-in raises, or a caller catches."""

from occtext.core.errors import CancelledError, InputError, NoObjectError, OcctextError, SetupError

__all__ = ["CancelledError", "InputError", "NoObjectError", "OcctextError", "SetupError"]
