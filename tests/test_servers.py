"""`occtext serve` and `occtext ui`, with the real Prefect and MLflow."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from browser import browser_page
from helpers import STAND_IN, command, occtext, pictures, project, wait_until
from processes import background, begun, faulty, free_port, listening

from occtext.processes import LOOPBACK

pytestmark = pytest.mark.slow


def test_occtext_ui_opens_on_the_comparison():
    project(sweep={"Painter.blue": [1, 2]})
    occtext("run")
    with background("occtext", "ui", "--no-browser", "--port", free_port()) as ui, browser_page() as page:
        page.goto(ui.says(r"http\S+")[0])
        page.get_by_text(STAND_IN).nth(1).wait_for()
        page.get_by_text("occ_align").first.wait_for()
        page.locator("label:has(input[value=ARTIFACT])").click()
        page.get_by_text("Compare:").click()
        page.get_by_role("option", name="image").click()
        page.wait_for_function("[...document.images].filter(image => image.naturalWidth == 32).length >= 2")


def prefect_rows(query):
    with closing(sqlite3.connect(".occtext/prefect/prefect.db", timeout=30)) as database:
        return [row[0] for row in database.execute(query)]


def test_deployments_run_show_their_shards_and_can_be_cancelled():
    import psutil

    project(Painter=faulty({"s1/7": "hang"}))
    port = free_port()
    api = {"PREFECT_API_URL": f"http://{LOOPBACK}:{port}/api", "PREFECT_HOME": str(Path("client").resolve())}
    with background("occtext", "serve", "--port", port) as server:
        server.says("prefect deployment run")
        wait_until(lambda: len(prefect_rows("select name from deployment")) == 3)
        start = ["prefect", "deployment", "run", "occtext/experiment"]
        command(*start, "--watch", "--watch-interval", "1", "-p", "seeds=[0,1,2]", **api)
        assert len(pictures()) == 6
        wait_until(lambda: f"generate {STAND_IN}/s1/0" in prefect_rows("select name from task_run"))
        assert sorted(set(prefect_rows("select type from artifact"))) == ["markdown", "progress"]
        assert "validation" in command(*start, "-p", "methods=7", status=1, **api).lower()

        run = re.search(r"UUID: (\S+)", command(*start, "-p", "seeds=7", **api))[1]
        actor = wait_until(lambda: [int(line[1]) for line in begun() if line[0] == "s1/7"])[0]
        command("prefect", "flow-run", "cancel", run, **api)
        wait_until(lambda: not psutil.pid_exists(actor))


def test_a_teams_own_server_and_worker_run_prefect_yaml():
    occtext("init")
    project()
    port = free_port()
    api = {"PREFECT_API_URL": f"http://{LOOPBACK}:{port}/api", "PREFECT_HOME": str(Path("team").resolve())}
    api["PWD"] = str(Path.cwd())  # as a shell sets it
    with background("prefect", "server", "start", "--host", LOOPBACK, "--port", port, **api):
        wait_until(lambda: listening(port))
        with background("prefect", "worker", "start", "--type", "process", "--pool", "occtext", **api) as worker:
            worker.says("started")
            command("prefect", "--no-prompt", "deploy", "--all", **api)
            command("prefect", "deployment", "run", "occtext/experiment", "--watch", "--watch-interval", "1", **api)
    assert len(pictures()) == 4
