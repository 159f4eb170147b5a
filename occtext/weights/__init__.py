"""Pinning and fetching weights."""

from .pinning import location

__all__ = ["location"]
