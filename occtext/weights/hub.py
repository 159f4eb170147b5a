"""The model hub and its cache: commits, listings and downloads. When it refuses, the error gives its own reason."""

import io
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from tqdm import tqdm

from occtext.core.errors import SetupError, note
from occtext.core.files import cache_folder, machine_lock, require_disk, write_atomically
from occtext.core.progress import progress

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
RETRY_SECONDS = (1, 3, 9, 27)
LONGEST_WAIT = 300  # the window of the hub's rate limits
DOWNLOADS_AT_ONCE = 8


class File(NamedTuple):
    size: int
    blob: str
    """The hash under which the cache keeps it."""


@dataclass(frozen=True)
class Listing:
    files: dict[str, File]
    failure: str = ""
    """Why the hub did not give it. `files` are then only those in the cache."""


def cache_root() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def repository_folder(repository: str) -> Path:
    return cache_root() / f"models--{repository.replace('/', '--')}"


def snapshot(repository: str, commit: str) -> Path:
    return repository_folder(repository) / "snapshots" / commit


def ask[Answer](repository: str, request: Callable[[], Answer]) -> Answer:
    from huggingface_hub import errors

    waits = iter(RETRY_SECONDS)
    while True:
        try:
            return request()
        except (errors.HTTPError, OSError, RuntimeError) as error:  # the last is a failed Xet transfer
            response = getattr(error, "response", None)
            wait = next(waits, None)
            if response is None or response.status_code not in PASSING_STATUSES or wait is None:
                raise SetupError(explain(repository, error)) from error
            if (asked := response.headers.get("Retry-After", "")).isdigit():
                wait = min(int(asked), LONGEST_WAIT)
            note(f"the hub answered {response.status_code} for {repository}; trying again in {wait} s")
            time.sleep(wait)


def explain(repository: str, error: BaseException) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError):  # which the client raises for a 403 or a 503, too
        error = error.__cause__ or error
    if isinstance(error, errors.GatedRepoError):
        return f"{repository} is gated: accept its licence at https://huggingface.co/{repository}, then `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repository} has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"{repository} is missing or private: check the name, or `hf auth login`"
    if isinstance(error, errors.HfHubHTTPError):
        reason = " ".join((error.server_message or error.response.reason_phrase).split())
        return f"the hub answered {error.response.status_code} for {repository}: {reason:.300}"
    if isinstance(error, errors.OfflineModeIsEnabled | errors.LocalEntryNotFoundError | errors.HTTPError):
        reason = f"{type(error).__name__}: {error}" if isinstance(error, errors.HTTPError) else "HF_HUB_OFFLINE is set"
        return (
            f"{repository} is not in the cache, and the hub is out of reach ({reason}): run `occtext check --fetch` "
            "where it can be reached, and copy HF_HOME if that is another machine; or name a local folder"
        )
    return f"cannot fetch {repository}: {' '.join(str(error).split())}"


def cached_commit(repository: str, revision: str | None, name: str) -> str | None:
    """What the revision was when that file, of the top folder, was last fetched."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, name, revision=revision)
    return Path(path).parent.name if isinstance(path, str) else None


def latest_commit(repository: str, revision: str | None, name: str) -> str | None:
    """None if the hub does not say at once. The cache is left as it is."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    try:
        url = hf_hub_url(repository, name, revision=revision)
        return get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT).commit_hash
    except (errors.HTTPError, OSError):
        return None


@cache
def listing(repository: str, commit: str) -> Listing:
    """A commit never changes, so the hub is asked only once."""
    from huggingface_hub import RepoFile, list_repo_tree

    kept = cache_folder() / "listings" / repository / f"{commit}.json"
    if kept.exists():
        return Listing({name: File(*file) for name, file in json.loads(kept.read_text()).items()})
    try:
        entries = ask(repository, lambda: list(list_repo_tree(repository, revision=commit, recursive=True)))
    except SetupError as error:
        folder = snapshot(repository, commit)
        cached = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        return Listing({name: File(path.stat().st_size, "") for name, path in cached.items()}, str(error))
    files = {e.path: File(e.size, e.lfs.sha256 if e.lfs else e.blob_id) for e in entries if isinstance(e, RepoFile)}
    write_atomically(kept, json.dumps(files))
    return Listing(files)


def lacking(repository: str, commit: str, files: Mapping[str, File]) -> dict[str, int]:
    """Those that the commit's snapshot lacks, with the bytes to fetch: none for a file that another commit brought."""
    folder = snapshot(repository, commit)
    blobs = repository_folder(repository) / "blobs"
    absent = {name: file for name, file in files.items() if not (folder / name).exists()}
    return {name: 0 if (blobs / file.blob).exists() else file.size for name, file in absent.items()}


def download_file(repository: str, revision: str | None, name: str, advance: Callable[[int], object] = int) -> Path:
    """`advance` is told of the bytes as they arrive."""
    from huggingface_hub import hf_hub_download

    class Unseen(tqdm):
        def __init__(self, **options: Any) -> None:
            options |= {"file": io.StringIO(), "disable": True}
            super().__init__(**options)

        def update(self, n: Any = 1) -> None:
            advance(n)

        def update_transfer(self, n: int) -> None:
            """The client counts bytes on the wire apart. Without this method, it would count them twice."""

        def set_postfix_str(self, *_: Any, **__: Any) -> None:
            pass

        set_transfer_postfix_str = set_postfix_str

    return Path(ask(repository, lambda: hf_hub_download(repository, name, revision=revision, tqdm_class=Unseen)))


def download(repository: str, commit: str, files: Mapping[str, File]) -> None:
    """Processes that share a cache take turns, so that only the first fetches anything."""
    with machine_lock(repository):
        sizes = lacking(repository, commit, files)
        require_disk({cache_root(): sum(sizes.values())})
        stopped = Event()
        pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
        with progress(f"fetching {repository}", sum(sizes.values()), "B") as shown:

            def advance(count: int) -> None:
                if stopped.is_set():
                    raise KeyboardInterrupt  # or Ctrl-C would wait for files of 10 GB
                shown(count)

            try:
                list(pool.map(lambda name: download_file(repository, commit, name, advance), sizes))
            finally:
                stopped.set()
                pool.shutdown(wait=False, cancel_futures=True)
