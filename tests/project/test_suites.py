"""The scenario suites that ship with a project."""

import random
import unicodedata
from collections import Counter
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import plan

from occtext.cli import main
from occtext.core.raster import fit, read_font
from occtext.core.scenarios import read_scenarios
from occtext.evaluation.judges import READERS, NamedJudge
from occtext.evaluation.text import normalise
from occtext.experiment.config import read_experiment
from training.language import CARRIERS, COLOURS, OBJECTS, describe, random_word
from training.scenes import OBJECT_SHARE, Briefs

DATA = Path(__file__).parents[2] / "data"
# What training.train drew on a GPU, for the weights that ship.
TRAINING_SEEDS = range(40 + 700)
SCENES_PER_SEED = 500


def words_of(name):
    return {word for scenario in read_scenarios(DATA / name) for word in scenario.text.upper().split()}


def replay_words(seed, count=SCENES_PER_SEED):
    """The random choices of `Briefs`, without its drawing."""
    rng = random.Random(seed)
    for _ in range(count):
        rng.sample(range(len(COLOURS)), 2)
        rng.randrange(len(CARRIERS))
        yield random_word(rng)
        if rng.random() < OBJECT_SHARE:
            rng.randrange(len(OBJECTS))
        describe("", "", "", rng)


def test_the_replay_draws_what_training_draws():
    drawn = []

    def tokenizer(prompts, padding):
        drawn.extend(prompt.split('"')[1] for prompt in prompts)
        return SimpleNamespace(input_ids=[0])

    Briefs(50, {"t5": tokenizer})[7]
    assert drawn == list(replay_words(7, 50))


def test_neither_training_nor_tuning_saw_a_word_of_the_mini_suite():
    trained = {word for seed in TRAINING_SEEDS for word in replay_words(seed)}
    words = words_of("mini-suite.yaml")
    assert len(words) == 48
    assert not words & (trained | words_of("mini.yaml") | words_of("mini-tuning.yaml"))


def assert_balanced(rows, levels, most_per_pair):
    """Each level of a factor is as frequent as the others, and no two factors go together."""
    factors = list(zip(*rows, strict=True))
    for factor, count in zip(factors, levels, strict=True):
        assert list(Counter(factor).values()) == [len(rows) // count] * count
    for first, second in combinations(factors, 2):
        assert max(Counter(zip(first, second, strict=True)).values()) <= most_per_pair


def test_the_mini_suite_is_balanced():
    scenarios = read_scenarios(DATA / "mini-suite.yaml")
    rows = [(each.category, each.occluder, each.scene.split()[1], len(each.text)) for each in scenarios]
    assert_balanced(rows, levels=[4, 6, 8, 6], most_per_pair=2)


def script_of(text):
    if not any(map(str.isalpha, text)):
        return "digits"
    if text.isascii():
        return "english"
    return "accented" if unicodedata.name(text[0]).startswith("LATIN") else "cjk"


def length_of(text):
    count = len(normalise(text))
    return "short" if count <= 4 else "medium" if count <= 8 else "long"


def test_the_suite_is_spread_evenly_as_its_ids_say():
    scenarios = read_scenarios(DATA / "suite.yaml")
    rows = [scenario.id.split("-") for scenario in scenarios]
    assert len(rows) == 96
    assert_balanced(rows, levels=[8, 4, 4, 3], most_per_pair=8)
    assert len({(carrier, shape, length) for carrier, shape, _, length in rows}) == 96
    for scenario, (carrier, _, script, length) in zip(scenarios, rows, strict=True):
        assert (scenario.category, script_of(scenario.text), length_of(scenario.text)) == (carrier, script, length)
    assert not words_of("suite.yaml") & words_of("paper-tuning.yaml")


def test_the_mini_suite_plans():
    planned = plan(profile="mini-suite")
    assert (len(planned.arms), len(planned.scenarios)) == (9, 48)


@pytest.mark.parametrize("in_a_project", [True, False])
def test_the_suites_font_draws_its_lettering_and_its_reader_has_every_letter(in_a_project, capsys):
    if in_a_project:
        assert main(["init"]) == 0
    experiment = read_experiment({"profile": "suite"})
    font = read_font(experiment.options["glyph"]["font"])
    reader = NamedJudge.of(READERS, experiment.reader)
    for scenario in read_scenarios(Path(experiment.scenarios)):
        assert fit(scenario.text, scenario.region, (1024, 1024), font) > 48, scenario.id
        reader.check([scenario.text])
    assert "cannot read" not in capsys.readouterr().err
