"""A model hub on loopback, with commits, gates and failures on request. It counts what it sends."""

import json
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha1, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

TOKEN = "hf_stand_in"
ROUTE = re.compile(r"(/api/models)?/([^/]+/[^/]+)(?:/(resolve|tree|revision)/([^/]+)/?(.*))?")


@dataclass(frozen=True)
class Listed:
    """A file that has a size and no contents, because nobody should ask for it."""

    size: int

    def __len__(self):
        return self.size


def contents_of(folder):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def entry(name, content):
    identity = content if isinstance(content, bytes) else name.encode()
    listed = {"type": "file", "path": name, "size": len(content), "oid": sha1(identity).hexdigest()}
    if name.endswith((".safetensors", ".bin", ".pth")):
        listed["lfs"] = {"oid": sha256(identity).hexdigest(), "size": len(content), "pointerSize": 134}
    return listed


class Hub(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.gated = {}, set()
        self.sent = Counter()
        """By repository and file."""
        self.failures = []
        """Each is a pattern for `METHOD path`, a status and a message, and is used once."""
        self.seconds_a_weight_file = 0

    def publish(self, repository, files, commit=None, gated=False):
        """A commit that changes these files."""
        history = self.commits.setdefault(repository, {})
        commit = commit or sha1(f"{repository}{len(history)}".encode()).hexdigest()
        history[commit] = next(reversed(history.values()), {}) | files
        self.gated |= {repository} if gated else set()
        return commit

    def environment(self, cache):
        """For a client with caches of its own in that folder."""
        return {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(Path(cache, "huggingface").resolve()),
            "XDG_CACHE_HOME": str(Path(cache).resolve()),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "",
        }


@contextmanager
def serving():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        yield hub
        hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(self.path.partition("?")[0])
        if failure := next((f for f in hub.failures if re.search(f[0], f"{self.command} {path}")), None):
            hub.failures.remove(failure)
            return self.answer(failure[1], {"X-Error-Message": failure[2], "Retry-After": 0})
        route = ROUTE.fullmatch(path)
        if not route or route[2] not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        _, repository, kind, revision, name = route.groups()
        history = hub.commits[repository]
        commit = next(reversed(history)) if revision in (None, "main") else revision
        if commit not in history:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if kind == "resolve":
            return self.send_file(repository, commit, name)
        files = {path: content for path, content in history[commit].items() if path.startswith(name or "")}
        if kind == "tree":
            described = [entry(*file) for file in files.items()]
        else:
            described = {"id": repository, "sha": commit, "siblings": [{"rfilename": path} for path in files]}
        return self.answer(200, {}, json.dumps(described).encode())

    do_HEAD = do_GET

    def send_file(self, repository, commit, name):
        hub, headers = self.server, {"X-Repo-Commit": commit}
        if repository in hub.gated and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if (content := hub.commits[repository][commit].get(name)) is None:
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
        listed = entry(name, content)
        if self.command == "GET":
            hub.sent[repository, name] += 1
            time.sleep(hub.seconds_a_weight_file * ("lfs" in listed))
            if isinstance(content, Listed):
                return self.answer(400, {"X-Error-Message": f"{name} must not be fetched"})
        return self.answer(200, headers | {"ETag": listed.get("lfs", listed)["oid"]}, content)

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
