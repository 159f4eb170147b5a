"""Which parts of the pipeline a single-file checkpoint holds. Only its header is read, and torch is not imported."""

import re
from collections import defaultdict

from occtext.weights.tensor_files import TensorFile

PREFIXES = {
    "text_encoder": r"text_encoders\.clip_l\.(transformer\.)?",
    "text_encoder_2": r"text_encoders\.t5xxl\.(transformer\.)?",
    "vae": r"vae\.",
    "transformer": r"((model\.)?diffusion_model\.)?",
}


def names_by_part(file: TensorFile) -> dict[str, dict[str, str]]:
    """For each part, its tensors' names within it and in the file."""
    parts: dict[str, dict[str, str]] = defaultdict(dict, transformer={})
    for name in file.shapes:
        part, prefix = next((part, match) for part, start in PREFIXES.items() if (match := re.match(start, name)))
        parts[part][name[prefix.end() :]] = name
    return parts
