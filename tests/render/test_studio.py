"""The studio: its server alone, and the real command in a real browser."""

import shlex
import signal
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from artworks import TINY, poster
from browser import browser_page
from helpers import wait_until
from PIL import Image
from psd_tools import PSDImage
from starlette.testclient import TestClient

from occtext.cli import main
from occtext.render.options import Options
from occtext.studio.app import application
from occtext.studio.form import EXAMPLE
from occtext.studio.session import Session


@pytest.fixture
def client(disc_cutter):
    with closing(Session(Options(model="mini", settings=TINY))) as session:
        client = TestClient(application(session))
        client.session = session
        yield client
        session.loading.result()


def ask(client, count=1, **values):
    return client.post("/takes", json={"values": EXAMPLE | values, "count": count})


def settled(client):
    def takes():
        found = client.get("/takes").json()["takes"]
        return all(take["state"] in ("done", "failed") for take in found) and found

    return wait_until(takes)


def test_other_takes_places_and_objects_keep_the_lettering_and_a_command_makes_each_again(client):
    ask(client, 2)
    ask(client)
    ask(client, occluder="kite", at="0.1,0.1,0.7,0.7")
    takes = settled(client)
    pictures = [take.picture for take in client.session.takes.values()]
    assert len({picture.image.tobytes() for picture in pictures}) == 4
    assert len({picture.layers.base.digest for picture in pictures}) == 1
    assert main(shlex.split(takes[2]["command"])[1:]) == 0
    assert Path("coffee-cup-3.png").read_bytes() == client.get("/takes/3/png").content
    assert Path("coffee-cup-3.psd").read_bytes() == client.get("/takes/3/psd").content


@pytest.mark.parametrize(
    ("values", "fields"),
    [
        ({"text": "coffee", "occluder": "zebra"}, {"text", "occluder"}),
        ({"scene": ""}, {"scene"}),
        ({"at": "1,2,3", "size": "big", "seeds": "0-3"}, {"at", "size", "seeds"}),
        ({"scene": "", "base_prompt": "a red wall"}, {"base_prompt", "scene"}),
        ({"image": "../art.png"}, {"image"}),
    ],
)
def test_a_fault_names_its_fields(client, values, fields):
    reply = ask(client, **values)
    assert (reply.status_code, set(reply.json()["faults"])) == (422, fields)
    assert not client.session.takes


def test_it_serves_and_reads_no_file_but_its_own(client):
    Image.new("L", (64, 64), 255).save("private.png")
    for path in ("/private.png", "/%2e%2e/mini-flux/occtext.yaml", f"/{Path('private.png').resolve()}"):
        assert client.get(path).status_code == 404
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
    ask(client, mask="private.png", source="private.png", model="another")
    (take,) = settled(client)
    assert (take["state"], "private" in take["command"], "another" in take["command"]) == ("done", False, False)
    assert "is damaged" in client.post("/artworks?name=notes.txt", content=b"text").json()["faults"]["image"]


def test_stopping_keeps_what_is_done_and_the_next_takes_are_made(client):
    ask(client)
    settled(client)
    with client.session.renderer.turn:
        ask(client, 3)
        client.post("/stop")
    ask(client)
    assert [(take["id"], take["state"]) for take in settled(client)] == [(1, "done"), (5, "done")]


@pytest.fixture
def link():
    command = ["occtext", "studio", "--model=mini", "--port=0", "--no-browser", "--set=steps=10"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        try:
            yield studio.stdout.readline().split()[-1]
        finally:
            studio.send_signal(signal.SIGINT)
            assert studio.wait(60) == 0


@pytest.mark.slow
def test_a_designer_drops_a_picture_marks_a_place_and_downloads_the_layers(link):
    address = link.partition("/enter")[0]
    original, _ = poster([("Tickets", 90, (320, 240))])
    original.save("art.png")
    with browser_page() as page:
        assert page.request.get(f"{address}/takes").status == 401
        requested = []
        errors = []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.set_viewport_size({"width": 1366, "height": 768})
        page.goto(link)
        page.locator("#command", has_text="--text COFFEE").wait_for()  # the example, unasked

        page.select_option("#count", "1")
        page.set_input_files("#file", "art.png")
        page.locator("#command", has_text="--image art.png").wait_for()  # on the lettering that it found
        page.fill("#occluder", "<b>zebra")
        page.click("#make")
        assert "does not know" in page.locator("#occluder + .fault:not(:empty)").inner_text()

        page.fill("#occluder", "clock")
        canvas = page.locator("#canvas").bounding_box()
        page.mouse.move(canvas["x"] + 0.6 * canvas["width"], canvas["y"] + 0.2 * canvas["height"])
        page.mouse.down()
        page.mouse.move(canvas["x"] + 0.9 * canvas["width"], canvas["y"] + 0.6 * canvas["height"])
        page.mouse.up()
        page.locator("#command", has_text="--at 0.").wait_for()
        with page.expect_download() as download:
            page.click("#psd")
        base, clock = PSDImage.open(download.value.path())
        assert np.array_equal(base.topil().convert("RGB"), original)
        assert np.abs(np.subtract(clock.bbox, (384, 96, 576, 288))).max() < 20

        page.set_viewport_size({"width": 768, "height": 1024})
        assert page.evaluate("document.documentElement.scrollWidth") == 768
    assert errors == []
    assert {urlsplit(url).port for url in requested} == {urlsplit(address).port}
