"""`prune`."""

from argparse import Namespace
from collections import Counter

from occtext.core.errors import InputError
from occtext.experiment.pins import as_stored
from occtext.experiment.plan import Plan
from occtext.experiment.pruning import Unused
from occtext.experiment.store import Store

from .options import chosen


def prune(arguments: Namespace) -> None:
    store = Store(arguments.out)
    if not (store.root / "images").exists():
        raise InputError(f"{store.root} holds no samples: name a run's folder with --out")
    plan = as_stored(Plan.of(chosen(arguments)), store)
    with store.locked():
        unused = Unused(store, plan)
        paths = unused.files(unused.replaced | unused.unreplaced if arguments.all else unused.replaced)
        megabytes = sum(path.stat().st_size for path in paths) / 1e6
        for folder, count in Counter("/".join(path.relative_to(store.root).parts[:2]) for path in paths).items():
            print(f"{count:>7} files in {folder}")
        for path in paths if arguments.delete else []:
            path.unlink()
    outcome = "deleted" if arguments.delete else "would be deleted by --delete"
    print(f"{len(paths)} files, {megabytes:.1f} MB, {outcome}")
    if unused.unreplaced and not arguments.all:
        print(f"{len(unused.unreplaced)} samples of earlier runs stay, since nothing replaced them: --all adds these")
