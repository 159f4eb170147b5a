"""What the miniatures can be asked for, and tokenizers that know just that."""

import random
import string
from pathlib import Path

import yaml
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import CLIPTokenizer, PreTrainedTokenizerFast, T5Tokenizer

from occtext.core.prompts import edit_prompt

COLOURS = {
    "white": (245, 245, 240),
    "yellow": (250, 220, 90),
    "pink": (245, 175, 190),
    "mint": (160, 225, 195),
    "sky": (160, 200, 245),
    "navy": (30, 45, 100),
    "red": (170, 35, 40),
    "green": (25, 95, 60),
}
CARRIERS = ["poster", "t-shirt", "airship", "wall"]
OBJECTS = ["umbrella", "sports ball", "clock", "teddy bear", "kite", "cup"]
TEXT_TOKENS = 32


def words_of(name: str) -> set[str]:
    return {scenario["text"] for scenario in yaml.safe_load((Path(__file__).parents[1] / "data" / name).read_text())}


# The words of mini-suite.yaml need no holding out: they were chosen among those that mini-flux's seeds never draw.
HELD_OUT = words_of("mini.yaml") | words_of("mini-tuning.yaml")
# Half uniform, so that rare letters are learnt, and half leaning to the common ones.
LETTERS = string.ascii_uppercase + "EEEETTTAAAOOOIINNSSRRHLDCU"


def random_word(rng: random.Random, held_out: set[str] = HELD_OUT) -> str:
    """A string of capitals. No dictionary is used, so spelling cannot be memorised."""
    letters = rng.choices(LETTERS, k=rng.choices(range(1, 9), [1, 2, 8, 12, 14, 14, 14, 14])[0])
    if len(letters) > 2 and rng.random() < 0.2:
        double = rng.randrange(1, len(letters))
        letters[double] = letters[double - 1]
    word = "".join(letters)
    return random_word(rng, held_out) if word in held_out else word


def describe(colour: str, carrier: str, background: str, rng: random.Random) -> str:
    """A scene as a person might type it."""
    article = rng.choices(["a ", "A ", "the ", ""], [17, 1, 1, 1])[0]
    carrier = carrier.replace("t-shirt", rng.choices(["t-shirt", "T-shirt"], [3, 1])[0])
    setting = f" on a {background} background" if rng.random() < 0.4 else ""
    return f"{article}{colour} {carrier}{setting}"


def known_words() -> list[str]:
    template = edit_prompt("a A on background T-shirt", "", "").replace('""', "").replace(",", "")
    return sorted(set(" ".join([template, *COLOURS, *CARRIERS, *OBJECTS]).split()))


def t5_tokenizer() -> T5Tokenizer:
    """Whole words, and a token for each capital. The first four ids are those of the real T5."""
    pieces = ["<pad>", "</s>", "<unk>", "▁", '▁"', '"', '",', *string.ascii_uppercase]
    pieces += [f"▁{word}" for word in known_words()]
    vocab = [(piece, -1.0) for piece in pieces]
    return T5Tokenizer(vocab=vocab, extra_ids=0, model_max_length=TEXT_TOKENS)


def clip_tokenizer() -> CLIPTokenizer:
    corpus = [*known_words(), *string.ascii_uppercase, '" ",']
    untrained = CLIPTokenizer(model_max_length=48)
    return untrained.train_new_from_iterator(corpus, 512, show_progress=False)


def chat_tokenizer(more_words: list[str]) -> PreTrainedTokenizerFast:
    """Whole words, a token for each capital, and one on either side for the chat template."""
    pieces = ["<pad>", "<unk>", "<user>", "<model>", '"', '",', *string.ascii_uppercase, *known_words(), *more_words]
    words = Tokenizer(models.WordLevel({piece: index for index, piece in enumerate(dict.fromkeys(pieces))}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(Regex('T-shirt|",|[A-Z"]'), "isolated")]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        unk_token="<unk>",
        extra_special_tokens=["<user>", "<model>"],
        chat_template="<user>{{ messages[0].content }}<model>",
        model_max_length=TEXT_TOKENS,
    )
