"""Lettering in any direction and script: a right reading scores 1, and one that cannot be had is refused."""

import cmath
import itertools
import math
import sys

import pytest
from helpers import command
from hypothesis import given
from hypothesis import strategies as st

from occtext.core.errors import InputError
from occtext.evaluation.alphabets import rapidocr_alphabet
from occtext.evaluation.findings import Fragment
from occtext.evaluation.readers import EasyOcr, RapidOcr
from occtext.evaluation.text import match_text


def seen(lines, degrees=0, knows_the_turn=False):
    """Words from the left, turned clockwise. As readers do, corners start at the picture's top left."""
    turn = cmath.rect(1, math.radians(degrees))
    fragments = []
    for row, words in enumerate(lines):
        left = 0
        for word in words:
            right = left + (60 if ord(word[0]) > 0x3000 else 45) * len(word)
            top = 80 * row
            box = ((left, top), (right, top), (right, top + 60), (left, top + 60))
            corners = [complex(*corner) * turn for corner in box]
            first = 0 if knows_the_turn else -round(degrees / 90) % 4
            fragments.append(Fragment(word, [(c.real, c.imag) for c in corners[first:] + corners[:first]]))
            left = right + 20
    return fragments


def columns(*from_the_right):
    return seen(from_the_right, 90)


RIGHT = {
    "Arabic": (seen([["بالعالم", "مرحبا"]]), "مرحبا بالعالم"),
    "Hebrew on two lines": (seen([["טוב", "בוקר"], ["יפה", "עולם"]]), "בוקר טוב\nעולם יפה"),
    "Hebrew, turned": (seen([["עולם", "שלום"]], 90), "שלום עולם"),
    "Latin within Hebrew": (seen([["NEW", "YORK", "שלום"]]), "שלום NEW YORK"),
    "Hebrew within Latin": (seen([["SAY", "עולם", "שלום"]]), "SAY שלום עולם"),
    "a split number in Arabic": (seen([["20", "25", "عام"]]), "عام 2025"),
    "two numbers in Arabic": (seen([["25", "20", "عام"]]), "عام 20 25"),
    "Chinese in a row": (seen([["欢迎", "光临"]]), "欢迎光临"),
    "Chinese columns": (columns(["春眠", "不觉晓"], ["处处", "闻啼鸟"]), "春眠不觉晓处处闻啼鸟"),
    "columns of single characters": (columns("欢迎", "光临"), "欢迎光临"),
    "one tall fragment": (seen([["HOTEL"]], -90), "HOTEL"),
    "narrow upright letters": ([Fragment("IT", [(0, 0), (30, 0), (30, 60), (0, 60)])], "IT"),
    "upside down, and said to be": (seen([["JAZZ", "NIGHT"]], 180, knows_the_turn=True), "JAZZ NIGHT"),
}
WRONG = {
    "English from the right": (seen([["NIGHT", "JAZZ"]]), "JAZZ NIGHT"),
    "English from the bottom": (seen([["UP"], ["GO"]]), "GO UP"),
    "English down the columns": (seen([["GOOD", "JAZZ"], ["OLD", "NIGHT"]]), "GOOD OLD JAZZ NIGHT"),
    "letters from the bottom": (seen("NO"), "ON"),
    "Arabic from the left": (seen([["مرحبا", "بالعالم"]]), "مرحبا بالعالم"),
    "Chinese columns from the left": (columns(["光临"], ["欢迎"]), "欢迎光临"),
    "a Chinese column from the bottom": (columns(["光临", "欢迎"]), "欢迎光临"),
    "a Chinese row from the right": (seen(["啡咖"]), "咖啡"),
    "turned words, shuffled": (seen([["OLD", "GOOD", "JAZZ"]], 90), "GOOD OLD JAZZ"),
    "turned lines, swapped": (seen([["JAZZ", "NIGHT"], ["GOOD", "OLD"]], -90), "GOOD OLD JAZZ NIGHT"),
    "turned, and said to be": (seen([["NIGHT", "JAZZ"]], 90, knows_the_turn=True), "JAZZ NIGHT"),
}


@pytest.mark.parametrize(("fragments", "target"), RIGHT.values(), ids=RIGHT)
def test_a_right_reading_scores_one(fragments, target):
    matches = [match_text(order, target) for order in itertools.permutations(fragments)]
    assert {(match.similarity, match.whole_image) for match in matches} == {(1, 1)}


@pytest.mark.parametrize(("fragments", "target"), WRONG.values(), ids=WRONG)
def test_words_in_a_wrong_order_do_not(fragments, target):
    match = match_text(fragments, target)
    assert 0 < match.similarity < 0.8
    assert match.whole_image < 0.8


@given(st.integers(-134, 134))
def test_lines_read_at_any_turn(degrees):
    fragments = seen([["GOOD", "OLD"], ["JAZZ", "NIGHT"]], degrees)
    assert match_text(fragments, "GOOD OLD JAZZ NIGHT").similarity == 1


def test_an_upright_sign_beside_turned_lettering_costs_nothing():
    sign = Fragment("EMERGENCY EXIT", [(200, -260), (900, -260), (900, -200), (200, -200)])
    match = match_text([*seen([["JAZZ", "NIGHT"]], -90), sign], "JAZZ NIGHT")
    assert match.similarity == 1
    assert match.whole_image == pytest.approx(9 / 22)


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (RapidOcr(), "مرحبا", r"cannot read م ر ح ب ا .*reader.languages=\[ar, en\]"),
        (RapidOcr(), "CAFE Привет", r"cannot read п р и в е т .*reader.languages=\[ru, en\]"),
        (RapidOcr(), "אבד", "cannot read א ב ד .*one of your own"),
        (RapidOcr(), "서울", r"reader.languages=\[ko, en\]"),
        (EasyOcr(), "欢迎", r"cannot read 欢 迎 .*reader.languages=\[ch_sim, en\]"),
        (EasyOcr(languages=("ru",)), "TAXI", r"cannot read t a x i .*reader.languages=\[en\]"),
        (EasyOcr(languages=("he",)), "שלום", "unknown reader.languages entry 'he'"),
    ],
)
def test_a_script_that_the_reader_lacks_is_refused(reader, text, message):
    with pytest.raises(InputError, match=message):
        reader.check(text)


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (RapidOcr(), "CAFÉ 欢迎 ようこそ ΑΘΗΝΑ"),
        (EasyOcr(), "Route 66 – ★"),
        (EasyOcr(languages=("ar", "en")), "مرحبا 2025"),
        (EasyOcr(languages=("hi", "en")), "नमस्ते"),
    ],
)
def test_a_script_that_it_has_passes_in_silence(reader, text, capsys):
    reader.check(text)
    assert capsys.readouterr().err == ""


def test_a_letter_that_caps_the_score_is_named(capsys):
    EasyOcr().check("CAFÉ")
    assert "cannot read é in 'CAFÉ', so its text_sim stays below 1" in capsys.readouterr().err


def test_plain_lettering_is_checked_without_loading_anything():
    assert rapidocr_alphabet() >= {letter for letter in map(chr, range(128)) if letter.isalnum()}
    script = """
import sys
from occtext.evaluation.readers import EasyOcr, RapidOcr
for reader in EasyOcr(), RapidOcr():
    reader.check("YES, WE CAN")
print(sorted({"torch", "onnxruntime", "easyocr", "rapidocr"} & sys.modules.keys()))
"""
    assert command(sys.executable, "-c", script) == "[]\n"
