"""The `occtext` command. Each subcommand imports what it needs only once it is chosen."""

import io
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from occtext.core.environment import DESIGN_PACKAGES, keep_private
from occtext.core.errors import OcctextError

from .parser import build_parser

EXTRA_PACKAGES = {*DESIGN_PACKAGES, "ray", "prefect", "mlflow", "tabulate", "jinja2", "easyocr"}
DESIGN_HANDLERS = ("render:render", "studio:studio")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    keep_private()
    if arguments.handler in DESIGN_HANDLERS:
        # Beside one busy program, threads that spin while they wait make a CPU's picture ten times as slow.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal without ± must not fail a finished run
    try:
        return resolve_name(f"occtext.cli.{arguments.handler}")(arguments) or 0
    except (OcctextError, OSError) as error:
        print(f"occtext: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in EXTRA_PACKAGES:
            raise
        extra = "design" if arguments.handler in DESIGN_HANDLERS else "pipeline"
        print(f"occtext: this needs {error.name}: install occtext with its `{extra}` extra", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("occtext: stopped; finished pictures are kept", file=sys.stderr)
        return 130
