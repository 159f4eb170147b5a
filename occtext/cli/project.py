"""`init`."""

import subprocess
from argparse import Namespace

from ..errors import InputError
from ..experiment import TEMPLATE
from ..files import write_atomically

IGNORED = ["/.occtext/", "/.venv/", ".lock"]


def init(arguments: Namespace) -> None:
    folder = arguments.folder
    files = {folder / p.relative_to(TEMPLATE): p.read_bytes() for p in TEMPLATE.rglob("*.yaml")}
    if clashes := [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise InputError(f"nothing was written, because these exist and differ: {', '.join(clashes)}")
    for path, content in files.items():
        write_atomically(path, content)

    ignore = folder / ".gitignore"
    lines = ignore.read_text().splitlines() if ignore.exists() else []
    write_atomically(ignore, "\n".join([*lines, *(line for line in IGNORED if line not in lines), ""]))
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    if not (folder / ".dvc").exists():
        # `dvc init` would send its analytics before they could be switched off.
        write_atomically(folder / ".dvc/config", "[core]\n    analytics = false\n    check_update = false\n")
        write_atomically(folder / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
    print(f"{folder.resolve()} is ready for `dvc repro` or `occtext run`")
