"""Z-Image-Turbo and its fine-tunes."""

from occtext.core.trees import Tree
from occtext.engine.backbone.family import Family, Shape

TURBO = {
    "steps": 8,
    "guidance": 0,
    "layer.steps": 8,
    "layer.refreshes": 2,
    "mask.cutoff": 2,
    # Nobody has published where its attention carries the layout.
    "sites": [],
    "mask.text_layers": [],
    "mask.object_layers": [],
}
OUTER = {"x_embedder": "all_x_embedder.2-1"}
OUTER |= {f"final_layer.{name}": f"all_final_layer.2-1.{name}" for name in ("linear", "adaLN_modulation.1")}
ATTENTION = {"qkv": "to_q to_k to_v", "out": "to_out.0", "q_norm": "norm_q", "k_norm": "norm_k"}


def shape(config: Tree) -> Shape:
    width = config["dim"]
    refiners = config["n_refiner_layers"]
    blocks = refiners + config["n_layers"]
    parameters = 4 * width**2 + 3 * width * int(width / 3 * 8)
    return Shape(
        width=width,
        block_parameters=[parameters] * blocks,
        token_parameters=parameters,
        image_only_blocks=refiners,
    )


def original_names(config: Tree) -> dict[str, list[str]]:
    names = {theirs: [ours] for theirs, ours in OUTER.items()}
    refiners = config["n_refiner_layers"]
    for stack, blocks in {"noise_refiner": refiners, "context_refiner": refiners, "layers": config["n_layers"]}.items():
        for attention in (f"{stack}.{block}.attention" for block in range(blocks)):
            for theirs, ours in ATTENTION.items():
                names[f"{attention}.{theirs}"] = [f"{attention}.{name}" for name in ours.split()]
    return names


Z_IMAGE = Family(
    name="Z-Image",
    pipeline="ZImagePipeline",
    backbone="occtext.engine.z_image.backbone:ZImage",
    tokenizer="tokenizer",
    shape=shape,
    defaults=lambda *_: TURBO,
    original_names=original_names,
    stored_bytes=3.2,  # its transformer is stored in fp32, and its text encoder in bf16
)
