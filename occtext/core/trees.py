"""Nested settings: merging them, and reading them from `key=value` arguments."""

from collections.abc import Mapping
from typing import Any

from occtext.core.readers.yaml_reader import load_yaml

from .errors import InputError, note

Tree = dict[str, Any]
FLAT_SECTIONS = ("sweep", "pictures")
"""Their keys are names that may hold a dot."""


def merge(*trees: Mapping[str, Any]) -> Tree:
    """Later trees win, key by key. A dotted key is a path."""
    merged: Tree = {}
    for tree in trees:
        for path, value in tree.items():
            key, _, rest = str(path).partition(".")
            branch = {rest: value} if rest else value
            if isinstance(branch, Mapping) and key not in FLAT_SECTIONS:
                branch = merge(merged[key] if isinstance(merged.get(key), dict) else {}, branch)
            elif key in FLAT_SECTIONS and rest and isinstance(merged.get(key), dict):
                branch = merged[key] | branch
            merged[key] = branch
    return merged


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def assignments(pairs: list[str]) -> Tree:
    """`key=value` arguments, with YAML values."""
    tree: Tree = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"a setting is written key=value, not {pair!r}")
        setting = {key.strip(): load_yaml(value, key)}
        note_repeats(tree, setting)
        tree = merge(tree, setting)
    return tree


def note_repeats(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> None:
    """Scripts append options to override others, so on a command line a repeat is named and not refused."""
    before = flatten(earlier)
    for name, value in flatten(later).items():
        if name in before and str(before[name]) != str(value):
            note(f"{name} is given twice: {value} applies, and not {before[name]}")
