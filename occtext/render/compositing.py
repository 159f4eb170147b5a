"""Pictures in layers: the object is drawn in its context, cut out, and laid on a base that stays as it is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from occtext.core.errors import NoObjectError
from occtext.core.records import Rendering, Sample, Scenario
from occtext.core.settings import FluxSettings
from occtext.engine.sampling.placement import side_for

from .artwork import Artwork
from .brief import ARTWORK_SCENE, Brief
from .cutter import Cutter
from .figures import token_picture
from .framing import FILL, box_on, fitted, frame_about
from .layers import Layers
from .matting import Cutout
from .own_lettering import OwnLettering
from .picture import Picture
from .request import Backdrop, Progress, Request
from .variants import VARIANTS

TRIES = 4
SEEDS_APART = 1_000_003
"""Between the tries' seeds, so that one take's second try is not the next take."""
NOTED_ENLARGEMENT = 1.2


@dataclass(frozen=True)
class Compositor:
    draw: Callable[[Request], Rendering]
    cutter: Cutter
    grounds: Mapping[str, Sequence[int]]
    """Scenes with their colours, for a model that makes a blotched ground unless it is told which."""

    def on_own_base(self, brief: Brief, request: Request, base: Callable[[], Image.Image]) -> Picture:
        rendering, cutout = self.drawn_and_cut(request)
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

        backdrop = Backdrop(artwork.view(frame.edges, settings.size), np.zeros(settings.size[::-1], bool))
        scenario = self.with_ground_named(sample.scenario, backdrop.image)
        in_frame = replace(sample, scenario=replace(scenario, at=frame.mask))
        mask = brief.mask and brief.mask.crop(frame.edges).resize(settings.size)
        rendering, cutout = self.drawn_and_cut(replace(request, sample=in_frame, mask=mask, backdrop=backdrop))

        if lettering:
            box = box_on(lettering, side, settings.layer.reach, artwork.size, cutout.shape)
        corners = np.reshape(frame.edges, (2, 2)) if brief.mask else fitted(cutout, box)
        layers = Layers(artwork, *cutout.patch(corners, artwork), name_of(brief))
        return Picture(sample, rendering, brief.mask, layers, brief.asked, enlargement(cutout, corners))

    def with_ground_named(self, scenario: Scenario, view: Image.Image) -> Scenario:
        if scenario.scene != ARTWORK_SCENE or not self.grounds:
            return scenario
        colour = np.median(view, axis=(0, 1))
        scene = min(self.grounds, key=lambda name: float(np.linalg.norm(colour - self.grounds[name])))
        return replace(
            scenario,
            base_prompt=scenario.base_prompt.replace(ARTWORK_SCENE, scene, 1),
            edit_prompt=scenario.edit_prompt.replace(ARTWORK_SCENE, scene, 1),
        )

    def drawn_and_cut(self, request: Request) -> tuple[Rendering, Cutout]:
        sample = request.sample
        occluder = sample.scenario.occluder
        tries = TRIES if VARIANTS[sample.method].layered else 1  # the others have no seed of the object's own
        passes = 0
        for earlier in range(tries):
            progress = after(passes, request.progress)
            rendering = self.draw(replace(request, sample=retried(sample, earlier), progress=progress))
            passes += rendering.details["passes"]
            mask = np.asarray(token_picture(rendering.maps["mask"], rendering)) > 0
            if cutout := self.cutter.cut_out(rendering.image, occluder, mask):
                return replace(rendering, details=rendering.details | {"tries": earlier + 1}), cutout
        how_often = f" in {tries} tries" if tries > 1 else ""
        raise NoObjectError(f"no {occluder} formed{how_often}: try another seed, another place or a larger box")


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
