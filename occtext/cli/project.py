"""`init`."""

import os
import subprocess
from argparse import Namespace
from pathlib import Path

from occtext.core.errors import InputError, SetupError
from occtext.core.files import write_atomically
from occtext.experiment.config import TEMPLATE

IGNORED = ["/.occtext/", "/.venv/", "/dvc_plots/", ".lock"]


def init(arguments: Namespace) -> None:
    folder = arguments.folder.resolve()
    sources = [*TEMPLATE.glob("*.yaml"), *TEMPLATE.glob("data/*")]
    files = {folder / source.relative_to(TEMPLATE): source.read_bytes() for source in sources}
    if clashes := [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise InputError(f"nothing was written, because these exist and differ: {', '.join(clashes)}")
    for path, content in files.items():
        write_atomically(path, content)

    ignore = folder / ".gitignore"
    lines = ignore.read_text().splitlines() if ignore.exists() else []
    write_atomically(ignore, "\n".join([*lines, *(line for line in IGNORED if line not in lines), ""]))
    repository = tracking_repository(folder) or new_repository(folder)
    inside = [path for path in (folder, *folder.parents) if path.is_relative_to(repository)]
    dvc = next((path / ".dvc" for path in inside if (path / ".dvc").is_dir()), folder / ".dvc")
    if not dvc.is_dir():
        # `dvc init` would send its analytics before they could be switched off.
        write_atomically(dvc / "config", "[core]\n    analytics = false\n    check_update = false\n")
        write_atomically(dvc / ".gitignore", "/config.local\n/tmp\n/cache\n")
    if not (plot_template := dvc / "plots/occtext.json").exists():
        write_atomically(plot_template, (TEMPLATE / "plot.json").read_bytes())
    where = "" if repository == folder else f", in the repository at {repository}"
    print(f"{folder} is ready for `dvc repro` or `occtext run`{where}")


def tracking_repository(folder: Path) -> Path | None:
    """The root of the git repository around the folder. One that ignores the folder is of no use to DVC."""
    found = git(folder, "rev-parse", "--show-toplevel")
    if "not a git repository" in found.stderr:
        return None
    require_success(found)
    ignored = git(folder, "check-ignore", "--quiet", "dvc.yaml").returncode == 0
    return None if ignored else Path(found.stdout.removesuffix("\n")).resolve()


def new_repository(folder: Path) -> Path:
    require_success(git(folder, "init", "--quiet"))
    return folder


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    untranslated = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(["git", *arguments], cwd=folder, env=untranslated, capture_output=True, text=True)


def require_success(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        raise SetupError(f"git cannot use this folder: {done.stderr.strip()}")
