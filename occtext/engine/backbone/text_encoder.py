"""A text encoder for several prompts, while its weights cross the bus once."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn

from occtext.engine.ops.offload import streamed, visiting


def encode_together(model: Any, layers: Sequence[nn.Module], depth: int, prompts: Sequence[Tensor]) -> list[Tensor]:
    """From token ids of one length to the states after `depth` of the layers that follow the embedding.

    It is no batch, whose rounding would make each prompt depend on the others.
    """
    embedding = model.get_input_embeddings()
    with visiting(embedding, prompts[0].device):
        states = list(map(embedding, prompts))

    def take_along(layer: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any], first: Any) -> None:
        results = [first, *(layer.forward(each, *arguments[1:], **named) for each in states[1:])]
        states[:] = [each[0] if isinstance(each, tuple) else each for each in results]

    with ExitStack() as hooks:
        for layer in layers[:depth]:
            hooks.enter_context(layer.register_forward_hook(take_along, with_kwargs=True))
        with streamed(layers, states[0].device):
            model(inputs_embeds=states[0], use_cache=False)
    return [each[0] for each in states]
