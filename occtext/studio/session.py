"""The takes of one studio, made one after another on a thread of their own."""

import re
import traceback
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from threading import Event, Lock
from typing import Literal

from occtext.core.errors import CancelledError, InputError, OcctextError
from occtext.core.readers.picture_reader import png
from occtext.core.recent import Recent
from occtext.render.artwork import Artwork
from occtext.render.brief import Brief
from occtext.render.commission import Commission, Renderers
from occtext.render.delivery import get_ready, remarks_on
from occtext.render.options import Options
from occtext.render.picture import Picture

from .form import EXAMPLE, GENERAL, FormError, faults_of, in_page_words, options_of, take_of

TAKES_KEPT = 60
MOST_AT_ONCE = 12
ARTWORKS_KEPT = 4
PREVIEW_SIDE = 1400


@dataclass
class Take:
    id: int
    name: str
    """For its files."""
    values: Mapping[str, object]
    """The form that asked for it."""
    command: str
    notes: list[str]
    state: Literal["waiting", "drawing", "done", "failed"] = "waiting"
    share_done: float = 0
    error: str = ""
    picture: Picture | None = None
    preview: bytes = b""
    cancel: Event = field(default_factory=Event)

    def advance(self, done: int, total: int) -> None:
        self.share_done = done / total


class Session:
    """`shared` are the options that the studio was started with."""

    def __init__(self, shared: Options) -> None:
        self.shared = replace(shared, layers=True)
        self.renderers = Renderers()
        example = self.commission(options_of(EXAMPLE, self.shared))
        self.renderer = example.renderer
        self.takes: dict[int, Take] = {}
        self.ids = count(1)
        self.asked: Counter[str] = Counter()
        """How many takes each form has had, so that the next is a new one."""
        self.artworks: Recent[Artwork] = Recent(ARTWORKS_KEPT)
        self.turn = Lock()
        self.worker = ThreadPoolExecutor(1)
        self.loading = self.worker.submit(get_ready, self.renderer, example.briefs[0])

    def commission(self, options: Options) -> Commission:
        commission = Commission(options, self.renderers)
        if len(commission.briefs) > 1:
            raise InputError("give one seed: the takes vary by themselves")
        return commission

    def add_artwork(self, content: bytes, name: str) -> tuple[str, Artwork]:
        artwork = Artwork.decode(content, name)
        with self.turn:
            self.artworks.put(artwork.digest, artwork)
        return artwork.digest, artwork

    def artwork(self, key: str) -> Artwork:
        def lost() -> Artwork:
            raise FormError({"image": "The studio no longer has this picture: drop it again."})

        with self.turn:
            return self.artworks.get(key, lost)

    def ask(self, values: Mapping[str, object], wanted: int) -> list[int]:
        """The new takes' ids. A fault is a `FormError`."""
        artwork = self.artwork(str(values["image"])) if values.get("image") else None
        options = options_of(values, replace(self.shared, image=artwork))
        self.check(options)
        with self.turn:
            asked = options.command(artwork.digest if artwork else "")
            first = self.asked[asked]
            self.asked[asked] += min(wanted, MOST_AT_ONCE)
            return [self.queue(take_of(options, number), values) for number in range(first, self.asked[asked])]

    def check(self, options: Options) -> None:
        try:
            brief = self.commission(options).briefs[0]
        except InputError as error:
            raise FormError(faults_of(options, self.commission) or {GENERAL: str(error)}) from None
        try:
            self.renderer.lettering(brief)
        except InputError as error:
            raise FormError({"text": in_page_words(str(error))}) from None

    def queue(self, options: Options, values: Mapping[str, object]) -> int:
        commission = self.commission(options)
        number = next(self.ids)
        words = re.sub(r"\W+", "-", f"{options.text or ''} {options.occluder}".casefold())[:40].strip("-")
        name = f"{words}-{number}"
        take = Take(number, name, values, options.command(f"{name}.png"), commission.notes)
        finished = [each.id for each in self.takes.values() if each.state in ("done", "failed")]
        self.takes = {key: each for key, each in self.takes.items() if key not in finished[:-TAKES_KEPT]}
        self.takes |= {number: take}
        self.worker.submit(self.make, take, commission.briefs[0])
        return number

    def make(self, take: Take, brief: Brief) -> None:
        if take.cancel.is_set():
            return
        take.state = "drawing"
        try:
            take.picture = self.renderer.make(brief, take.advance, take.cancel)
            assert take.picture.layers
            take.preview = preview_of(take.picture.layers.flattened)
        except CancelledError:
            return
        except Exception as error:  # the page must not wait for ever
            if not isinstance(error, OcctextError):
                traceback.print_exc()
            take.error = str(error) or repr(error)
            take.state = "failed"
        else:
            take.notes += remarks_on(take.picture)
            take.state = "done"

    def stop(self) -> None:
        """Finished takes stay."""
        with self.turn:
            for take in self.takes.values():
                if take.state in ("waiting", "drawing"):
                    take.cancel.set()
            self.takes = {key: take for key, take in self.takes.items() if not take.cancel.is_set()}

    def close(self) -> None:
        self.stop()
        self.worker.shutdown(wait=False, cancel_futures=True)


def preview_of(artwork: Artwork) -> bytes:
    return png(artwork.reduced(PREVIEW_SIDE), compress_level=1)
