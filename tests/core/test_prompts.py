"""Token spans, with the real T5 vocabulary, which FLUX.1-dev shares with t5-small."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from occtext.core.errors import InputError
from occtext.core.scenarios import make_scenario
from occtext.core.token_spans import Locator, without_length_limit


@pytest.fixture(scope="module")
def locator():
    return Locator(without_length_limit(Path(hf_hub_download("google-t5/t5-small", "tokenizer.json")).read_text()), 512)


def spelt(locator, prompt, indices):
    tokens = locator.tokenizer.encode(prompt).tokens
    return "".join(tokens[index] for index in indices).replace("▁", " ").strip()


def scenario(text, occluder="vinyl record", **prompts):
    return make_scenario({"id": "s", "text": text, "occluder": occluder, **(prompts or {"scene": "a red poster"})})


@pytest.mark.parametrize("text", ["COFFEE", "JAZZ NIGHT", "DON'T STOP", "JOE’S", "red", "Café"])
def test_the_letterings_tokens_spell_it(locator, text):
    prompt = scenario(text).edit_prompt
    found = locator.text(prompt, text)
    assert spelt(locator, prompt, found).replace(" ", "") == text.replace(" ", "")
    assert spelt(locator, prompt, range(found[0])).endswith('text "')
    assert spelt(locator, prompt, locator.occluder(prompt, "vinyl record", text)) == "vinyl record"


@pytest.mark.parametrize("quotes", ['""', "“”", "''", "«»"])
def test_the_opening_quote_is_found_whatever_its_kind(locator, quotes):
    prompt = f"the shop's sign says {quotes[0]}OPEN{quotes[1]}."
    assert spelt(locator, prompt, locator.text(prompt, "OPEN", "quote")) == quotes[0]
    assert spelt(locator, prompt, locator.text(prompt, "OPEN")) == "OPEN"


def test_a_bear_can_stand_in_front_of_bear(locator):
    prompt = scenario(
        "BEAR", "bear", base_prompt='a sign "BEAR"', edit_prompt='a bear before a sign "BEAR"'
    ).edit_prompt
    assert spelt(locator, prompt, locator.occluder(prompt, "bear", "BEAR")) == "bear"
    assert spelt(locator, prompt, locator.text(prompt, "BEAR")) == "BEAR"


def test_an_occluder_past_the_token_limit_is_an_error(locator):
    prompt = f'a sign "OPEN" {"very " * 600}behind a kite'
    with pytest.raises(InputError, match=r"occluder 'kite' ends at token 6\d\d, past the 511"):
        locator.occluder(prompt, "kite", "OPEN")


def test_a_script_outside_the_vocabulary_is_named(locator):
    assert locator.unknown_words("OPEN 咖啡") == ["咖啡"]
    assert locator.text(scenario("咖啡").base_prompt, "咖啡")
