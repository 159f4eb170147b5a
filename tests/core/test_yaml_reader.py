import contextlib
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from occtext.core.errors import InputError
from occtext.core.readers.yaml_reader import load_yaml, read_yaml, read_yaml_as_text

TEXT = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=12)
KEYS = st.text("abc d,:#'-01", min_size=1, max_size=5)


def trees(leaves):
    def branches(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)

    return st.dictionaries(KEYS, st.recursive(leaves, branches, max_leaves=8), max_size=3)


@given(trees(TEXT | st.integers() | st.booleans() | st.none() | st.floats(-1e30, 1e30)), st.booleans())
def test_settings_that_pyyaml_wrote_read_back_with_their_types(tree, flow):
    text = yaml.safe_dump(tree, default_flow_style=flow, allow_unicode=True, sort_keys=False)
    assert json.dumps(load_yaml(text, "file")) == json.dumps(tree)


@given(trees(TEXT), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_text_reads_back_however_it_is_saved(tree, encoding, newline):
    Path("f.yaml").write_text(yaml.safe_dump(tree, allow_unicode=True), encoding, newline=newline)
    assert read_yaml_as_text(Path("f.yaml")).value == tree


@given(st.lists(st.sampled_from([*"[]{},'\"#|>?!%\t\n\r\0é", "a", ": ", "- ", "&a ", "*a ", "<<: ", "---\n"])))
def test_any_text_is_read_or_refused(pieces):
    with contextlib.suppress(InputError):
        load_yaml("".join(pieces), "file")


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_integers_are_decimal(number, width):
    assert load_yaml(f"[{number:0{width}}]", "file") == [number]


def test_other_bases_and_dates_stay_text():
    assert load_yaml("[1:30, 1:30.5, 0x10, 2024-01-01]", "file") == ["1:30", "1:30.5", "0x10", "2024-01-01"]


def test_merges_follow_yaml():
    text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2, z: 2}\nc: {z: 3, <<: [*b, *a]}"
    assert load_yaml(text, "file") == yaml.safe_load(text)


def test_a_blank_value_is_not_taken_for_a_stray_comma():
    assert load_yaml("{é: 1, a: , b: 2}", "file") == {"é": 1, "a": None, "b": 2}


def chain(link, length):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{link.format(n)}]\n" for n in range(length))


@pytest.mark.timeout(5)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: a is given twice"),
        ("a: {b: 1}\na.b: 2", r"line 2: a\.b is given twice"),
        ("a:\n  {scene: a poster, on a wall, b: c}", "line 2: 'on a wall' .* comma in quotes"),
        ("{steps:4}", "line 1: 'steps:4' .* space after the colon"),
        ("text: !WOW now", "line 1: !WOW is read as a tag"),
        ("a: 1\n---\na: 2", "line 3: a second document"),
        ("a: 1\nb: [\n", "line 3: not valid YAML"),
        ("é: 1\nb: \x07", "line 2: not valid YAML"),
        ("a:\xa01\nb: 2", r"line 2: not valid YAML.*a:\\xa01"),
        ("<<: 1", "line 1: << takes"),
        ("a: &a [*a]", r"line 1: the alias \*a is inside its anchor"),
        ("a: &a {<<: *a}", r"line 1: the alias \*a is inside its anchor"),
        (chain("*a{0}, " * 9, 10), "line 7: .* with aliases written out"),
        (chain("*a{0}, " * 9, 4) + "*a4 : 1", "line 6: a key must be a name"),
        (chain("*a{0}", 2000), "line 12: it nests deeper"),
        (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 200}]", "line 2: .* with aliases written out"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_a_fault_is_refused_at_once_with_its_line(text, message):
    Path("f.yaml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=f"^f.yaml, {message}"):
        read_yaml(Path("f.yaml"))


def test_a_value_cut_by_a_hash_is_named_and_a_comment_is_not(capsys):
    load_yaml("a: b # a comment\ntext: WE ARE #1\nsteps: 2 #two\nc: 'd #1'", "file")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("note: file, line 2: '#1' is read as a comment")
