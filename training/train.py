"""Train a miniature: python -m training.train OUT [--backbone z-image]"""

import argparse
from pathlib import Path

import torch

from . import flux1, z_image

RECIPES = {"flux": flux1.train, "z-image": z_image.train}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--backbone", choices=RECIPES, default="flux")
    parser.add_argument("--seconds", type=float, default=560, help="for everything, compiling included")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.enable_cudnn_sdp(False)  # its backward pass faults at this head size
    pipeline = RECIPES[arguments.backbone](arguments.seconds)
    pipeline.vae.to(memory_format=torch.contiguous_format)
    pipeline.to("cpu", torch.float16, silence_dtype_warnings=True).save_pretrained(arguments.out)


if __name__ == "__main__":
    main()
