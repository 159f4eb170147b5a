"""`prune`: the only thing that ever deletes a stored sample."""

from argparse import Namespace
from collections import Counter
from itertools import chain
from pathlib import Path

from ..pins import as_stored
from ..plan import Plan
from ..results import finding_names
from ..store import KEY, Store
from .run import chosen


def unplanned(plan: Plan, store: Store) -> list[Path]:
    """Only files named as the store names them, so that a user's own are left alone."""
    wanted: set[str] = set()
    for sample in chain.from_iterable(map(plan.samples, plan.arms)):
        wanted |= {store.stem(sample) + suffix for suffix in (".json", ".png", ".maps.png")}
        if (record := store.record(sample))["status"] == "ok":
            wanted |= {*finding_names(store, plan.judges, sample, record).values()}
    patterns = (f"images/*/*/*-{KEY}.*", f"findings/{KEY}/{KEY}.json", "**/.*.partial")
    stored = chain.from_iterable(map(store.root.glob, patterns))
    return [path for path in stored if path.relative_to(store.root).as_posix() not in wanted]


def prune(arguments: Namespace) -> None:
    store = Store(arguments.out)
    plan = as_stored(Plan.of(chosen(arguments)), store)
    with store.locked():
        paths = unplanned(plan, store)
        megabytes = sum(path.stat().st_size for path in paths) / 1e6
        for folder, count in Counter("/".join(path.relative_to(store.root).parts[:2]) for path in paths).items():
            print(f"{count:>7} files in {folder}")
        for path in paths if arguments.delete else []:
            path.unlink()
    outcome = "deleted" if arguments.delete else "would be deleted by --delete"
    print(f"{len(paths)} files, {megabytes:.1f} MB, {outcome}")
