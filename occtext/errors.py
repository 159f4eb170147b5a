"""The errors that a plug-in raises."""

from occtext.core.errors import InputError, OcctextError, SetupError

__all__ = ["InputError", "OcctextError", "SetupError"]
