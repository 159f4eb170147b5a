"""FLUX.1's layers as Black Forest Labs' files name them, and XLabs' LoRAs."""

from occtext.core.trees import Tree

SWAPPED = "final_layer.adaLN_modulation.1"  # its shift and scale stand in the other order
OUTER = {
    "img_in": "x_embedder",
    "txt_in": "context_embedder",
    "time_in.in_layer": "time_text_embed.timestep_embedder.linear_1",
    "time_in.out_layer": "time_text_embed.timestep_embedder.linear_2",
    "vector_in.in_layer": "time_text_embed.text_embedder.linear_1",
    "vector_in.out_layer": "time_text_embed.text_embedder.linear_2",
    "guidance_in.in_layer": "time_text_embed.guidance_embedder.linear_1",
    "guidance_in.out_layer": "time_text_embed.guidance_embedder.linear_2",
    "final_layer.linear": "proj_out",
    SWAPPED: "norm_out.linear",
}
DOUBLE = {
    "img_mod.lin": "norm1.linear",
    "img_attn.qkv": "attn.to_q attn.to_k attn.to_v",
    "img_attn.norm.query_norm": "attn.norm_q",
    "img_attn.norm.key_norm": "attn.norm_k",
    "img_attn.proj": "attn.to_out.0",
    "img_mlp.0": "ff.net.0.proj",
    "img_mlp.2": "ff.net.2",
    "txt_mod.lin": "norm1_context.linear",
    "txt_attn.qkv": "attn.add_q_proj attn.add_k_proj attn.add_v_proj",
    "txt_attn.norm.query_norm": "attn.norm_added_q",
    "txt_attn.norm.key_norm": "attn.norm_added_k",
    "txt_attn.proj": "attn.to_add_out",
    "txt_mlp.0": "ff_context.net.0.proj",
    "txt_mlp.2": "ff_context.net.2",
}
SINGLE = {
    "modulation.lin": "norm.linear",
    "linear1": "attn.to_q attn.to_k attn.to_v proj_mlp",
    "linear2": "proj_out",
    "norm.query_norm": "attn.norm_q",
    "norm.key_norm": "attn.norm_k",
}
XLABS_DOUBLE = {
    "processor.qkv_lora1": DOUBLE["img_attn.qkv"],
    "processor.proj_lora1": DOUBLE["img_attn.proj"],
    "processor.qkv_lora2": DOUBLE["txt_attn.qkv"],
    "processor.proj_lora2": DOUBLE["txt_attn.proj"],
}
XLABS_SINGLE = {"processor.qkv_lora": "attn.to_q attn.to_k attn.to_v", "processor.proj_lora": "proj_out"}


def original_names(config: Tree) -> dict[str, list[str]]:
    names = {theirs: [ours] for theirs, ours in OUTER.items()}
    stacks = (
        ("double_blocks", "transformer_blocks", config["num_layers"], DOUBLE | XLABS_DOUBLE),
        ("single_blocks", "single_transformer_blocks", config["num_single_layers"], SINGLE | XLABS_SINGLE),
    )
    for their_stack, our_stack, blocks, table in stacks:
        for block in range(blocks):
            for theirs, ours in table.items():
                names[f"{their_stack}.{block}.{theirs}"] = [f"{our_stack}.{block}.{name}" for name in ours.split()]
    return names
