"""The scenario suites that ship with a project."""

import random
from collections import Counter
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

from occtext.core.scenarios import read_scenarios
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
