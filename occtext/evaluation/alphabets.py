"""Which letters the built-in readers can put out. Nothing here imports them, for that takes seconds."""

import os
import runpy
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution, files
from pathlib import Path

from occtext.core.errors import InputError, note, unknown

from .text import normalise

DIGITS = frozenset("0123456789")
PROPER_LETTERS = ("Ll", "Lu", "Lo", "Nd")
"""Unicode's categories of letters and digits, less marks and modifiers, whose names give no script."""


@cache
def rapidocr_alphabet() -> frozenset[str]:
    """It is in the metadata of the recogniser that its wheel brings."""
    import onnxruntime

    (model,) = (file for file in files("rapidocr") or () if file.match("*_rec_*.onnx"))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(model.locate()), options, ["CPUExecutionProvider"])
    return frozenset(session.get_modelmeta().custom_metadata_map["character"])


@cache
def easyocr_letter_files() -> dict[str, Path]:
    """For each language that it has a recogniser for."""
    from unittest.mock import patch

    package = Path(str(distribution("easyocr").locate_file("easyocr")))
    with patch.dict(os.environ):  # the file sets a variable that PyTorch reads
        languages = runpy.run_path(str(package / "config.py"))["all_lang_list"]
    paths = {language: package / "character" / f"{language}_char.txt" for language in languages}
    return {language: path for language, path in paths.items() if path.exists()}


@cache
def easyocr_alphabet(*languages: str) -> frozenset[str]:
    paths = easyocr_letter_files()
    for language in languages:
        if language not in paths:
            raise unknown("reader.languages entry", language, paths)
    return DIGITS.union(*(paths[language].read_text("utf-8-sig") for language in languages))


@cache
def as_compared(alphabet: frozenset[str]) -> frozenset[str]:
    return frozenset(normalise(" ".join(alphabet)))


def script(character: str) -> str:
    """A character's name begins with it: LATIN, HEBREW, CJK."""
    return unicodedata.name(character, "?").split()[0]


@cache
def scripts(alphabet: frozenset[str]) -> frozenset[str]:
    return frozenset(map(script, alphabet))


def check_alphabet(reader: str, alphabet: frozenset[str], text: str) -> None:
    """Refuse a script that the reader lacks. Odd letters of a script that it has only cap the score: name them."""
    letters = list(dict.fromkeys(normalise(text)))
    proper_letters = (letter for letter in letters if unicodedata.category(letter) in PROPER_LETTERS)
    if foreign := [letter for letter in proper_letters if script(letter) not in scripts(alphabet)]:
        raise InputError(f"{reader} cannot read {' '.join(foreign)} in {text!r}: {way_out(letters)}")
    if lacking := [letter for letter in letters if letter not in as_compared(alphabet)]:
        note(f"{reader} cannot read {' '.join(lacking)} in {text!r}, so its text_sim stays below 1: {way_out(letters)}")


def way_out(letters: Iterable[str]) -> str:
    for language in ("en", *easyocr_letter_files()):
        languages = dict.fromkeys([language, "en"])
        if as_compared(easyocr_alphabet(*languages)).issuperset(letters):
            return f"use --set reader.name=easyocr --set 'reader.languages=[{', '.join(languages)}]'"
    return "set reader.name to a reader that can, such as one of your own (docs/extending.md)"
