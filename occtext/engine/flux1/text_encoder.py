"""T5 for several prompts while its weights cross the bus once."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn

from occtext.engine.ops.offload import streamed, visiting


def encode_together(t5: Any, prompts: Sequence[Tensor]) -> list[Tensor]:
    """From token ids. It is no batch, whose rounding would make each prompt depend on the others."""
    encoder = t5.encoder
    with visiting(encoder.embed_tokens, prompts[0].device):
        first, *others = map(encoder.embed_tokens, prompts)

    def take_along(layer: nn.Module, arguments: tuple[Any, ...], named: dict[str, Any], result: Any) -> None:
        results = [layer.forward(states, *arguments[1:], **named) for states in others]
        others[:] = [each[0] if isinstance(each, tuple) else each for each in results]

    layers = [*encoder.block, encoder.final_layer_norm]
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(take_along, with_kwargs=True))
        with streamed(layers, first.device):
            first = t5(inputs_embeds=first).last_hidden_state
    return [states[0] for states in (first, *others)]
