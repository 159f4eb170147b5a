"""FLUX.1-dev, FLUX.1-schnell and their fine-tunes."""

from occtext.core.trees import Tree
from occtext.engine.backbone.family import Family, Shape

from .original_names import SWAPPED, original_names

SCHNELL = {"steps": 4, "guidance": 0, "text_tokens": 256, "mask.cutoff": 1}
"""All but the cutoff are its makers'; that is a quarter of the way, as in the paper."""


def shape(config: Tree) -> Shape:
    width = config["num_attention_heads"] * config["attention_head_dim"]
    double = config["num_layers"]
    single = config["num_single_layers"]
    return Shape(
        width=width,
        block_parameters=[24 * width**2] * double + [12 * width**2] * single,
        token_parameters=12 * width**2,
    )


def defaults(transformer: Tree, scheduler: Tree) -> Tree:
    """Schnell takes no guidance, and its steps are evenly spaced at every size."""
    is_schnell = transformer.get("guidance_embeds") is False and not scheduler.get("use_dynamic_shifting")
    return SCHNELL if is_schnell else {}


FLUX1 = Family(
    name="FLUX.1",
    pipeline="FluxPipeline",
    backbone="occtext.engine.flux1.backbone:Flux1",
    tokenizer="tokenizer_2",
    shape=shape,
    defaults=defaults,
    original_names=original_names,
    swapped_layer=SWAPPED,
)
