"""The weights of methods and judges, as work that any machine can be handed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from occtext.core.errors import SetupError
from occtext.core.files import require_disk
from occtext.core.keys import digest
from occtext.core.records import Recipe
from occtext.evaluation.judges import NamedJudge
from occtext.methods import method_named
from occtext.weights.hub import cache_root
from occtext.weights.pinning import NotCachedError


@dataclass(frozen=True)
class Download:
    """Methods that share a model have equal ones."""

    key: str
    title: str = field(compare=False)
    fetch: Callable[..., None] = field(compare=False)

    @classmethod
    def of_method(cls, name: str, recipe: Recipe) -> "Download":
        key = digest(method_named(name).section, recipe.weights)
        return cls(key, " + ".join(map(str, recipe.weights)), partial(fetch_method, name, recipe))

    @classmethod
    def of_judge(cls, named: NamedJudge) -> "Download":
        return cls(named.key, named.title, named.fetch)

    def absence(self) -> SetupError | None:
        """Why the weights are not on this machine. A local file that could not be used is refused."""
        try:
            self.fetch(download=False)
        except SetupError as error:
            return error
        return None


def fetch_method(name: str, recipe: Recipe, download: bool = True) -> None:
    method_named(name).fetch(recipe, download)


def sizes_of(absences: Iterable[SetupError | None]) -> dict[str, int]:
    """The bytes to get from each source. A plug-in need not say."""
    known = (absence.sizes for absence in absences if isinstance(absence, NotCachedError))
    return {source: size for sizes in known for source, size in sizes.items()}


def fetch_all(downloads: Iterable[Download], out: Path, picture_bytes: float = 0) -> None:
    """Nothing is fetched unless there is room for all of it, and for the pictures."""
    absences = {download: download.absence() for download in dict.fromkeys(downloads)}
    require_disk({cache_root(): sum(sizes_of(absences.values()).values()), out: picture_bytes})
    for download in filter(absences.get, absences):
        download.fetch()
