"""Pictures in layers: the object is drawn in its context, cut out, and laid on a base that stays as it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from occtext.core.errors import NoObjectError
from occtext.core.records import Rendering, Sample
from occtext.core.settings import FluxSettings
from occtext.engine.sampling.placement import side_for

from .artwork import Artwork
from .brief import ARTWORK_SCENE, Brief
from .cutter import Cutter
from .figures import token_picture
from .framing import FILL, box_on, fitted, frame_about
from .layers import Layers
from .matting import Cutout
from .model_limits import Ground
from .own_lettering import OwnLettering
from .picture import Picture
from .request import Backdrop, Progress, Request
from .variants import VARIANTS

TRIES = 5
SEEDS_APART = 1_000_003
"""Between the tries' seeds, so that one take's second try is not the next take."""
MOST_COMPARED = 3
SOUND = 0.25
STUNTED = 0.5
"""Of its mask's width."""
NOTED_ENLARGEMENT = 1.2


class Drawn(NamedTuple):
    rendering: Rendering
    cutout: Cutout
    mask: np.ndarray

    @property
    def doubt(self) -> float:
        """An object against its mask's edge is often cut short or doubled, and a very small one misshapen."""
        is_stunted = max(self.cutout.shape.shape) < STUNTED * np.ptp(np.argwhere(self.mask), axis=0).max()
        return self.cutout.share_against(self.mask) + is_stunted


@dataclass(frozen=True)
class Compositor:
    draw: Callable[[Request], Rendering]
    cutter: Cutter
    ground: Ground | None

    def on_own_base(self, brief: Brief, request: Request, base: Callable[[], Image.Image]) -> Picture:
        rendering, cutout, _ = next(self.tries(request))
        artwork = Artwork.of(base())
        layers = Layers(artwork, *cutout.patch(np.array([(0, 0), artwork.size]), artwork), name_of(brief))
        return Picture(brief.sample, rendering, brief.mask, layers, brief.asked)

    def on_artwork(self, brief: Brief, request: Request, lettering: OwnLettering | None) -> Picture:
        """Only what a mask places stays where it was drawn. Any other object is fitted to its box."""
        artwork = brief.artwork
        assert artwork
        sample = brief.sample
        settings: FluxSettings = sample.recipe.settings
        side = side_for(settings.object.place, sample.seed)
        if lettering:
            box = box_on(lettering, side, settings.layer.reach, artwork.size)
        elif brief.mask:
            box = np.reshape(brief.mask.getbbox() or (), (2, 2))
        else:
            box = np.reshape(sample.scenario.at or (), (2, 2)) * artwork.size
        frame = frame_about(box, 1 if brief.mask else FILL, artwork.size, settings)

        view = artwork.view(frame.edges, settings.size)
        scenario = replace(sample.scenario, at=frame.mask)
        if self.ground and scenario.scene == ARTWORK_SCENE:
            view = self.ground.under(view)
            scenario = self.ground.named_in(scenario, instead_of=ARTWORK_SCENE)
        backdrop = Backdrop(view, np.zeros(settings.size[::-1], bool))
        in_frame = replace(sample, scenario=scenario)
        mask = brief.mask and brief.mask.crop(frame.edges).resize(settings.size)
        tries = self.tries(replace(request, sample=in_frame, mask=mask, backdrop=backdrop))
        rendering, cutout, _ = next(tries) if mask else best_of(tries)

        if lettering:
            box = box_on(lettering, side, settings.layer.reach, artwork.size, cutout.shape)
        corners = np.reshape(frame.edges, (2, 2)) if brief.mask else fitted(cutout, box)
        layers = Layers(artwork, *cutout.patch(corners, artwork), name_of(brief))
        return Picture(sample, rendering, brief.mask, layers, brief.asked, enlargement(cutout, corners))

    def tries(self, request: Request) -> Iterator[Drawn]:
        """Those in which the object formed, each made only when it is asked for."""
        sample = request.sample
        occluder = sample.scenario.occluder
        most = TRIES if VARIANTS[sample.method].layered else 1  # the others have no seed of the object's own
        passes = 0
        has_formed = False
        for earlier in range(most):
            progress = after(passes, request.progress)
            rendering = self.draw(replace(request, sample=retried(sample, earlier), progress=progress))
            passes += rendering.details["passes"]
            mask = np.asarray(token_picture(rendering.maps["mask"], rendering)) > 0
            if cutout := self.cutter.cut_out(rendering.image, occluder, mask):
                has_formed = True
                rendering = replace(rendering, details=rendering.details | {"tries": earlier + 1})
                yield Drawn(rendering, cutout, mask)
        if not has_formed:
            how_often = f" in {most} tries" if most > 1 else ""
            raise NoObjectError(f"no {occluder} formed{how_often}: try another seed, another place or a larger box")


def best_of(tries: Iterator[Drawn]) -> Drawn:
    """The first that looks sound, or the least doubtful of a few."""
    seen = []
    for drawn in islice(tries, MOST_COMPARED):
        seen.append(drawn)
        if drawn.doubt <= SOUND:
            break
    return min(seen, key=lambda drawn: drawn.doubt)


def retried(sample: Sample, earlier_tries: int) -> Sample:
    settings: FluxSettings = sample.recipe.settings
    layer = replace(settings.layer, seed=settings.layer.seed + earlier_tries * SEEDS_APART)
    return replace(sample, recipe=replace(sample.recipe, settings=replace(settings, layer=layer)))


def after(passes: int, progress: Progress | None) -> Progress | None:
    """A further try counts on."""
    return progress and (lambda done, total: progress(passes + done, passes + total))


def name_of(brief: Brief) -> str:
    return brief.sample.scenario.occluder


def enlargement(cutout: Cutout, corners: np.ndarray) -> tuple[str, ...]:
    scale = (corners[1, 0] - corners[0, 0]) / cutout.colours.width
    drawn = max(cutout.shape.shape)
    note = f"the object was drawn {drawn} pixels across, and had to be enlarged {scale:.1f} times"
    return (note,) if scale >= NOTED_ENLARGEMENT else ()
