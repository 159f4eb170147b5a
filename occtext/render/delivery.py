"""The files of a commission: which they are, whether they are there already, and making them."""

import json
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from occtext.core.environment import importing
from occtext.core.errors import InputError, NoObjectError, note, say
from occtext.core.files import write_atomically
from occtext.core.progress import activity
from occtext.core.readers.picture_reader import png
from occtext.core.trees import Tree

from .brief import Brief
from .commission import Commission
from .contact_sheet import contact_sheet, thumbnail_of
from .picture import LAYER_PARTS, Picture, beside, read_record, record_of, with_record, writable
from .renderer import Renderer


@dataclass(frozen=True)
class File:
    path: Path
    record: Tree | None
    """What it holds of how it was made. A PSD holds nothing."""
    content: Callable[[Picture], bytes]


class Delivery:
    """`out` is the picture, or for several seeds their contact sheet."""

    def __init__(self, commission: Commission, out: Path) -> None:
        self.commission = commission
        self.renderer = commission.renderer
        self.out = writable(out, overwrite=True)
        briefs = commission.briefs
        self.has_sheet = len(briefs) > 1
        self.files = [self.files_of(brief) for brief in briefs]
        self.records = {file.path: file.record for files in self.files for file in files}
        if self.has_sheet:
            seeds = [brief.sample.seed for brief in briefs]
            self.records[self.out] = record_for(briefs[0]) | {"seeds": seeds}
        for path in self.records:
            if path.exists() and any(map(path.samefile, commission.inputs)):
                raise InputError(f"{path} is your own file, and is never overwritten: choose another name with -o")

    def files_of(self, brief: Brief) -> list[File]:
        options = self.commission.options
        renderer = self.renderer
        path = beside(self.out, brief.sample.seed) if self.has_sheet else self.out
        record = record_for(brief)
        files = [File(path, record, Picture.png)]

        def add(part: str, content: Callable[[Picture], bytes], record: Tree | None = record) -> None:
            files.append(File(beside(path, part), record, content))

        if options.preview:
            add("mask", lambda picture: with_record(png(picture.mask_image()), record))
        if self.commission.wants_layer_files:
            for part in LAYER_PARTS:
                add(part, partial(Picture.layer_file, part=part), None if part == "psd" else record)
        elif options.base:
            add(
                "base", lambda picture: renderer.base(picture).png(), record_of(renderer.without_occluder(brief.sample))
            )
        if options.explain:
            add("explain", lambda picture: with_record(png(renderer.explain(picture)), record))
        return files

    def missing(self) -> list[Path]:
        return [path for path in self.records if not path.exists()]

    def foreign(self) -> list[Path]:
        """Those that are there, and were not made from these options. A PSD counts with the PNGs."""
        there = {path: record for path, record in self.records.items() if path.exists()}
        pngs = {path: record for path, record in there.items() if record}
        others = [path for path, record in pngs.items() if not holds(path, record)]
        return others + [path for path in there if path not in pngs and (others or not pngs)]

    def deliver(self, wanted: Collection[Path], title: str = "") -> Iterator[Path]:
        """Each file as soon as it is written. A seed that gives no object does not stop the others."""
        get_ready(self.renderer, self.commission.briefs[0])
        thumbnails: dict[Path, Picture] = {}
        for brief, files in zip(self.commission.briefs, self.files, strict=True):
            due = [file for file in files if file.path in wanted]
            if not due and self.out not in wanted:
                continue
            try:
                picture = self.make(brief, due, f"{title}seed {brief.sample.seed}")
            except NoObjectError as error:
                if not self.has_sheet or (brief is self.commission.briefs[-1] and not thumbnails):
                    raise
                note(f"{files[0].path} is left out: {error}")
                continue
            for remark in remarks_on(picture):
                note(f"{files[0].path}: {remark}" if title or self.has_sheet else remark)
            if self.has_sheet:
                thumbnails[files[0].path] = thumbnail_of(picture, self.text_of(brief))
            yield from (file.path for file in due)
        if self.has_sheet and self.out in wanted:
            sheet = contact_sheet(thumbnails, rank=not brief.preview and bool(self.text_of(brief)))
            write_atomically(self.out, with_record(png(sheet), self.records[self.out] or {}))
            yield self.out

    def make(self, brief: Brief, files: list[File], title: str) -> Picture:
        with activity(title, "passes") as progress:
            picture = self.renderer.make(brief, progress)
        with activity("writing"), ThreadPoolExecutor() as pool:  # compressing a large picture takes seconds
            list(pool.map(lambda file: write_atomically(file.path, file.content(picture)), files))
        return picture

    def text_of(self, brief: Brief) -> str | None:
        lettering = self.renderer.lettering(brief)
        return lettering.text if lettering else brief.lettering


def record_for(brief: Brief) -> Tree:
    return record_of(brief.sample, brief.mask) | brief.asked


def holds(path: Path, record: Tree) -> bool:
    try:
        return essence(read_record(path) or {}) == essence(json.loads(json.dumps(record)))
    except ValueError:
        return False


def essence(record: Tree) -> Tree:
    """Without the names of files, which may have moved. Their hashes remain."""
    kept = {name: value for name, value in record.items() if name not in ("weights", "font")}
    return kept | {"artwork": record.get("artwork", {}) | {"name": None}}


def remarks_on(picture: Picture) -> Iterator[str]:
    yield from picture.notes
    if picture.used_fallback:
        lost = "the lettering" if picture.sample.method == "layered" else "the occluder"
        yield f"{lost} could not be located, so the mask is the fallback"


def get_ready(renderer: Renderer, brief: Brief) -> None:
    """Load what the brief needs, and say so."""
    if not renderer.loaded:
        with importing(), activity("loading"):
            from occtext.engine.ops.device import this_machine

            say(f"loading {renderer.options['model']} on {this_machine(renderer.runtime)}")
            if brief.layers:
                renderer.cutter.load()
            renderer.load()
