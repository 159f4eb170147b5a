"""Every command and option."""

from argparse import Action, ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any


class ShowVersion(Action):
    """argparse's own action would have every command look the version up."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"occtext {version('occtext')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="occtext", description="Pictures in which an object stands in front of lettering.")
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler)
        return sub.add_argument

    add = command("render", "render:render", "make a picture, put an object on your own, or make a sheet of them")
    add("--text", help="the lettering; \\n starts a new line")
    add("--scene", help='what bears the lettering, as "a red poster"')
    add("--occluder", help="the object in front of it")
    add("--image", type=Path, metavar="FILE", help="your own picture, to put the occluder on; it chooses layered")
    add("--batch", type=Path, metavar="SHEET", help="a CSV or .xlsx with a row a picture, and a column for any option")
    add("-o", "--out", type=Path, help="default: out.png; for --batch, a folder")
    add("--layers", action=BooleanOptionalAction, help="also save the base, the object and a PSD; it chooses layered")
    add("--base-prompt", metavar="PROMPT", help="instead of --scene; it holds the lettering, or {text}")
    add("--edit-prompt", metavar="PROMPT", help="the same with the occluder, or {occluder}")
    add("--model", help="mini, a hub id or a folder (default: FLUX.1-dev)")
    add("--method", help="dual-stream (the paper's, and FLUX's default), layered, dual-stream-plus, or an ablation")
    add("--seed", "--seeds", dest="seeds", help="a number, or several as 0-7 for a contact sheet (default: 0)")
    add("--size", metavar="WxH")
    add("--region", metavar="x0,y0,x1,y1", help="where the lettering goes, as fractions")
    add("--at", metavar="x0,y0,x1,y1", help="the occluder's box, as fractions; it chooses layered")
    add("--place", help="for layered and dual-stream-plus, the occluder's side of the lettering, as top-right")
    add("--overlap", metavar="0..1", help="for dual-stream-plus, how deep it reaches into the lettering")
    add("--font", help='for the glyph prior: a file, or a family and weight, as "Inter Bold"')
    add("--mask", type=Path, help="your own mask: white is where the occluder may appear")
    add("--from", dest="source", type=Path, metavar="PNG", help="start from the settings stored in this picture")
    add("--base", action="store_true", help="also save the picture without the occluder")
    add("--explain", action="store_true", help="also save a figure of the method's steps")
    add("--preview", action="store_true", help="stop after Pass A, and show its mask")
    add("--force", action="store_true", help="overwrite existing files")
    add_settings(add)

    add = command("studio", "studio:studio", "make pictures in the browser, with the model kept loaded")
    add("--model", help="mini, a hub id or a folder (default: FLUX.1-dev)")
    add("--port", type=int, default=7860)
    add("--no-browser", action="store_true")
    add_settings(add)

    add = command("run", "run:run", "generate, score and report an experiment")
    add_experiment(add)
    add("--dry-run", action="store_true", help="list each method's images, and what the run needs")

    add = command("stage", "run:stage", "one stage of `run`, as DVC calls it")
    add("name", choices=["scenarios", "generate", "evaluate", "report"])
    add_experiment(add)

    add = command("prompts", "prompts:prompts", "list the prompts for another system, with the file names due back")
    add_samples(add)
    add("-o", "--out", type=Path, default=Path("prompts.csv"), help=".csv or .jsonl; default: %(default)s")
    add_settings(add)

    add = command("score", "run:score", "score pictures from any other system")
    add("images", type=Path, metavar="IMAGES", help="holds <method>/<scenario id>/<seed>.png")
    add("--scenarios", required=True, metavar="FILE")
    add("--profile", help="whose judges to use")
    add("--out", type=Path, default=Path("scores"), metavar="DIR", help="default: %(default)s")
    add_settings(add)

    add = command("check", "check:check", "say whether an experiment can run here, before any GPU time is spent")
    add_experiment(add)
    add("--fetch", action="store_true", help="download the weights that are not cached")

    add = command("prune", "prune:prune", "list or delete the stored samples that others have replaced")
    add_experiment(add)
    add("--all", action="store_true", help="also earlier runs' samples of other methods, scenarios or seeds")
    add("--delete", action="store_true", help="without it, nothing is deleted")

    add = command("init", "project:init", "write params.yaml, dvc.yaml and the scenarios into a folder")
    add("folder", type=Path, nargs="?", default=Path())

    add = command("serve", "servers:serve", "serve the Prefect deployments, with a Prefect server on loopback")
    add("--port", type=int, default=4200)

    add = command("ui", "servers:ui", "open MLflow on the comparison")
    add("--port", type=int, default=5000)
    add("--no-browser", action="store_true")

    add = command("bench", "bench:bench", "time the literal method and ours at full size, with random weights")
    add("--model", choices=["flux", "z-image"], default="flux")
    add("--json", type=Path, metavar="FILE")
    add("--tiny", action="store_true", help="a narrow model, only to see that the benchmark runs")
    return parser


def add_settings(add: Any) -> None:
    add("--set", action="append", default=[], metavar="key=value", help="any setting, as glyph.strength=0.2")


def add_samples(add: Any) -> None:
    add("--profile", help="a profile of params.yaml, such as mini or paper")
    add("--scenarios", metavar="FILE", help="YAML, CSV or .xlsx")
    add("--seeds", metavar="0-7")


def add_experiment(add: Any) -> None:
    add_samples(add)
    add("--methods", metavar="a,b")
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="default: %(default)s")
    add_settings(add)
