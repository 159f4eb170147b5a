"""`check` and `run --dry-run`: what an experiment needs, and what stands between it and its first picture."""

from argparse import Namespace
from collections.abc import Iterator

from occtext.core.files import free_bytes
from occtext.core.needs import GB
from occtext.experiment.store import Store
from occtext.experiment.survey import Survey
from occtext.weights.pinning import NotCachedError

from .options import chosen

LABEL_WIDTH = 13


def dry_run(arguments: Namespace) -> int:
    """It lists work that is meant for another machine too, so only a full disk fails it."""
    survey = Survey(chosen(arguments), Store(arguments.out))
    for row in survey.rows:
        remaining = f"{row.remaining} to make" if row.needs else "its weights out of reach"
        print(f"{row.label:<18} {row.planned:>6} images, {remaining}")
    planned = sum(row.planned for row in survey.rows)
    print(f"{'total':<18} {planned:>6} images, {sum(row.remaining for row in survey.rows)} to make")
    show_folders(survey)
    show_needs(survey)
    show_problems(survey)
    return 0 if survey.disk_suffices else 1


def check(arguments: Namespace) -> int:
    survey = Survey(chosen(arguments), Store(arguments.out))
    for row in survey.rows:
        print(f"{row.label}: {row.remaining} of {row.planned} images remain")
    show_folders(survey)
    show_needs(survey)

    for download, absence in survey.absences.items() if survey.disk_suffices else []:
        if not absence:
            say("ok", f"cached: {download.title}")
        elif arguments.fetch:
            with survey.noting(download.title):
                download.fetch()
                say("ok", f"fetched: {download.title}")
        elif isinstance(absence, NotCachedError):
            survey.problems[absence.cause] += absence.sizes
        else:
            survey.problems[str(absence)].append(download.title)
    show_problems(survey)
    return 1 if survey.problems else 0


def say(label: str, finding: object) -> None:
    print(f"{label:<{LABEL_WIDTH}}{finding}", flush=True)


def show_folders(survey: Survey) -> None:
    for method, count in survey.pictures_found.items():
        print(f"{method}: {count} of {survey.planned_each} pictures are in {survey.experiment.pictures[method]}")


def show_problems(survey: Survey) -> None:
    for message, topics in survey.problems.items():
        say("FAIL", f"{', '.join(dict.fromkeys(topics))}: {message}")


def show_needs(survey: Survey) -> None:
    print()
    for label, finding in (*transfers(survey), *memory(survey), *hours(survey)):
        say(label, finding)
    if unknown := [row.label for row in survey.rows if not row.needs]:
        say("not counted", ", ".join(unknown))
    print()


def size(count: float) -> str:
    return f"{count / GB:.1f} GB" if count >= GB / 10 else f"{count / 1e6:.0f} MB"


def transfers(survey: Survey) -> Iterator[tuple[str, str]]:
    yield "to fetch", size(sum(survey.to_fetch.values())) if survey.to_fetch else "nothing"
    for source, count in survey.to_fetch.items():
        yield "", f"{size(count):>8}  {source}"
    for folder, written in survey.disk.items():
        if written:
            yield "disk", f"{size(written)} in {folder}, where {size(free_bytes(folder))} is free"


def memory(survey: Survey) -> Iterator[tuple[str, str]]:
    machine = survey.machine
    needs = [needs for _, needs in survey.to_do]
    if machine:
        yield "device", str(machine)
    if not needs:
        return
    if not machine or machine.capability:
        least = max(each.least_gpu_bytes for each in needs)
        whole = max(each.least_gpu_bytes + each.resident_bytes for each in needs)
        yield "GPU memory", f"{size(least)} at least, and {size(whole)} for full speed"
    largest = max(needs, key=lambda each: each.weight_bytes)
    here = f"; this machine has {size(machine.host_bytes)}" if machine else ""
    yield "host memory", f"{size(largest.weight_bytes)} for the weights of {largest.title}{here}"


def hours(survey: Survey) -> Iterator[tuple[str, str]]:
    for basis, seconds in survey.seconds().items():
        time = f"{seconds / 3600:.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
        yield "generation", f"about {time} {basis}"
    if untimed := [row.label for row, needs in survey.to_do if not (row.measured or needs.h100_seconds)]:
        yield "generation", f"no estimate yet for {', '.join(untimed)}"
