import csv
import io
import json
from pathlib import Path

import pytest
from helpers import ROOT, plan, project
from hypothesis import given
from hypothesis import strategies as st

from occtext.core.errors import InputError
from occtext.core.scenarios import make_scenario, read_scenarios, write_scenarios
from occtext.core.schema import parse_seeds
from occtext.core.trees import assignments

CLEAN = 'id,text,scene,occluder,region\na,JAZZ,a red poster,clock,"0.1,0.4,0.9,0.6"\nb,CAFÉ,a wall,cup,\n'


def read(text, name="s.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_scenarios(Path(name))


def separated(by):
    out = io.StringIO()
    csv.writer(out, delimiter=by).writerows(csv.reader(io.StringIO(CLEAN)))
    return out.getvalue()


SAVED = {
    "semicolons": separated(";"),
    "decimal commas": separated(";").replace("0.1,0.4,0.9,0.6", "0,1 0,4 0,9 0,6"),
    "tabs": separated("\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "title": "My scenes,,,,\n\n" + CLEAN,
    "separator hint": "sep=;\n" + separated(";"),
    "capitals": CLEAN.replace("id,text,scene", "ID, Text ,SCENE"),
    "empty rows": CLEAN.replace("\nb", "\n,,,,\n\nb") + ",,,,\n",
    "notes": CLEAN.replace("region\n", "region,notes\n").replace('6"\n', '6",nice\n'),
    "Excel's Unicode text": separated("\t").encode("utf-16"),
    "a column for each edge": CLEAN.replace("region", "x0,y0,x1,y1").replace('"', ""),
    "edges in another order": "y1;x1;y0;x0;id;text;scene;occluder\n0,6;0,9;0,4;0,1;a;JAZZ;a red poster;clock\n"
    ";;;;b;CAFÉ;a wall;cup",
    "pandas' index": "," + CLEAN.replace("\na", "\n0,a").replace("\nb", "\n1,b"),
    "decomposed": CLEAN.replace("É", "E\u0301"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_the_clean_one(form):
    assert read(SAVED[form]) == read(CLEAN)
    assert read(CLEAN)[0].region == (0.1, 0.4, 0.9, 0.6)


@pytest.mark.parametrize("text", ["NO", "007", "1e3", "NA", "null", "1.10", "2024-01-01"])
def test_text_stays_text(text):
    assert read(f"- {{id: 1, text: {text}, scene: a wall, occluder: cup}}", "s.yaml")[0].text == text
    assert read(f"id,text,scene,occluder\n1,{text},a wall,cup")[0].text == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "c,,a wall,cup\n", "line 4: text is empty"),
        (CLEAN + "A,X,a wall,cup\n", "line 4: the id 'A' is already on line 2"),
        (CLEAN + "../x,X,a wall,cup\n", r"line 4: the id '\.\./x' must"),
        (CLEAN + "c,X,a wall,cup,0.1,0.4,0.9,0.6\n", "line 4: a value has no heading"),
        (CLEAN + "c,X,a wall,cup,10 40 90 60\n", "line 4: region must be fractions"),
        (CLEAN + "c,!?,a wall,cup\n", "line 4: text has no letter or digit"),
        (CLEAN + "c,X,a wall\0,cup\n", "line 4: scene holds the control character"),
        (CLEAN.replace("region", "regoin"), "did you mean 'region'"),
        ("id,text,scene,occluder,x1,y1,x2,y2\na,X,a wall,cup,0,0,1,1", "line 2: .* lacks x0, y0"),
        ("id,text,scene,occluder,region,x0\na,X,a wall,cup,0 0 1 1,0", "line 2: give either region"),
        (CLEAN + 'c,"X,a wall,cup\nd,Y,a wall,cup\n', "line 4: unexpected end of data"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("x" * 9_000_000, "larger than the limit"),
        ("", "no header row"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_table_names_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 500 + "]" * 500, "nests deeper"),
        ("- {id: a, text: X, occluder: cup}", "line 1: give either a scene"),
        ("\n- {id: a, text: X, occluder: cup, base_prompt: X, edit_prompt: X}", "line 2: edit_prompt does not name"),
        ("- {id: a", "not valid YAML"),
        ("- {id: a, text: YES, WE CAN, scene: a wall, occluder: cup}", "line 1: 'WE CAN' .* comma in quotes"),
        ("- {id: a, text: X, scene: null, occluder: cup}", "line 1: give either a scene"),
        ("- {id: a, text: X, Text: Y, scene: a wall, occluder: cup}", "line 1: text is given twice"),
        ("- {id: a, text: {a: b}, scene: a wall, occluder: cup}", "line 1: text must be text"),
        ("- {id: a, text: X, scene: a wall, occluder: cup, region: {0: a, .1: b, .5: c, 1: d}}", "four numbers"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_names_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        read(text, "s.yaml")


def test_a_null_is_no_value():
    written = {"id": "a", "text": "X", "occluder": "cup", "base_prompt": '"X"', "edit_prompt": '"X" behind a cup'}
    nulls = {"scene": None, "category": None, "region": None}
    assert read(json.dumps([written | nulls]), "s.json") == [make_scenario(written)]
    with pytest.raises(InputError, match="text is empty"):
        read(json.dumps([written | {"text": None}]), "s.json")


def test_keys_that_are_not_read_are_named(capsys):
    (scenario,) = read(
        "region: [0, 0, 1, 1]\nusual: &usual {scene: a wall, occluder: cup}\n"
        "scenarios:\n- {<<: *usual, id: a, text: X, colour: red}",
        "s.yaml",
    )
    assert scenario.scene == "a wall"
    assert capsys.readouterr().err.splitlines() == [
        "note: s.yaml: ignored keys outside the scenarios: 'region'",
        "note: s.yaml: ignored keys: 'colour'",
    ]


def test_a_caller_s_mistyped_field_is_refused():
    with pytest.raises(InputError, match="did you mean 'region'"):
        make_scenario({"id": "s", "text": "X", "scene": "a wall", "occluder": "cup", "regoin": "0,0,1,1"})


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=30))
def test_the_validated_set_reads_back_the_same(tmp_path_factory, text):
    scenario = make_scenario({"id": "s", "text": f"A{text}", "scene": "a wall", "occluder": "cup"})
    assert read(write_scenarios([scenario]), tmp_path_factory.getbasetemp() / "s.yaml") == [scenario]


@pytest.mark.parametrize("profile", ["mini", "paper"])
def test_tuning_and_reported_scenarios_share_no_text(profile):
    reported, tuning = (read_scenarios(ROOT / f"data/{profile}{kind}.yaml") for kind in ("", "-tuning"))
    assert (len(reported), len({s.category for s in reported})) == (8, 4)
    assert not {s.text for s in reported} & {s.text for s in tuning}


def test_seeds():
    assert parse_seeds("0-2, 7,1") == (0, 1, 2, 7)
    for bad in ("7-0", "-1", "a", "0-99999999999"):
        with pytest.raises(InputError, match="seeds"):
            parse_seeds(bad)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("glyph.strenght=1", "did you mean 'glyph.strength'"),
        ("gylph.strength=1", "did you mean 'glyph'"),
        ("methods=dualstream", "did you mean 'dual-stream'"),
        ("cluster.actor=1", "did you mean 'cluster.actors'"),
        ("size=9000x100", "size must be between 32 and 4096"),
        ("steps=2.5", "steps must be a whole number"),
        ("sweep={detector.name: [a, b]}", "two judges"),
    ],
)
def test_a_bad_setting_is_named(setting, message):
    project(model="mini", methods=["dual-stream"])
    with pytest.raises(InputError, match=message):
        plan(**assignments([setting]))
