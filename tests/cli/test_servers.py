"""`occtext serve`, `ui` and `init`, with the real Prefect, MLflow, git and DVC."""

import os
import re
import shlex
import signal
import sqlite3
import stat
from base64 import b64encode
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from browser import browser_page
from helpers import STAND_IN, command, occtext, pictures, project, run_in_process, wait_until
from PIL import Image
from processes import alive, background, begun, faulty, free_port, listening
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from occtext.core.servers.guard import Access
from occtext.core.servers.processes import LOOPBACK, listener, server, wait_for

pytestmark = pytest.mark.slow
FOREIGN = {"Origin": "http://other.invalid", "Host": "other.invalid"}


def assert_only_the_owner_may_post(url, body, owner):
    """Returns the answer to the owner, who comes last."""
    rebound = {"Origin": "http://other.invalid:80", "Host": "other.invalid:80"}

    def post(headers=(), credentials=None):
        authorization = {"Authorization": f"Basic {b64encode(credentials.encode()).decode()}"} if credentials else {}
        return httpx.post(url, json=body, headers=dict(headers) | authorization)

    assert post().status_code == 401
    assert post(credentials=owner[:-1]).status_code == 401
    assert post(FOREIGN).status_code == 403
    for headers in (rebound, {"Origin": f"http://{LOOPBACK}:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert post(headers, owner).status_code == 403, headers
    return post(credentials=owner).raise_for_status().json()


def assert_in_no_arguments(password, process):
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            assert password not in " ".join(member.cmdline())


def assert_ends_and_leaves_nothing(process, stop):
    family = process.children(recursive=True)
    stop()
    status = process.wait(40)
    wait_until(lambda: not alive(family), 15)
    return status


def test_occtext_ui_lets_in_only_its_owner_and_opens_on_the_comparison(head_start):
    project(sweep={"Painter.blue": [1, 2]})
    run_in_process()
    launcher = "sh -c 'echo opened $0' %s"
    with background("occtext", "ui", "--port", free_port(), BROWSER=launcher) as ui, browser_page() as page:
        link = urlsplit(ui.says(r"MLflow: (\S+)")[1])
        opened = ui.says(r"opened (\S+)")[1]
        assert link.fragment not in opened
        assert stat.S_IMODE(os.stat(urlsplit(opened).path).st_mode) == 0o600
        assert_in_no_arguments(link.fragment, ui)
        search = f"http://{link.netloc}/api/2.0/mlflow/experiments/search"
        assert assert_only_the_owner_may_post(search, {"max_results": 5}, f"owner:{link.fragment}")["experiments"]

        page.goto(opened, wait_until="commit")
        page.get_by_text(STAND_IN).nth(1).wait_for()
        page.get_by_text("occ_align").first.wait_for()
        page.locator("label:has(input[value=ARTIFACT])").click()
        page.get_by_text("Compare:").click()
        page.get_by_role("option", name="image").click()
        page.wait_for_function("[...document.images].filter(image => image.naturalWidth == 256).length >= 2")
        assert assert_ends_and_leaves_nothing(ui, ui.terminate) == 0
    assert not Path(urlsplit(opened).path).exists()


@contextmanager
def guarded(port):
    """The link to an application whose every page says "Not Found"."""
    access = Access(page="/inside")
    with server("starlette.applications:Starlette", access, listener(port), os.environ, Path("log")):
        wait_for(port, Path("log"))
        yield access.link(f"http://{LOOPBACK}:{port}")


def test_a_browser_keeps_the_password_from_other_ports_and_takes_a_new_one():
    port = free_port()
    other_port = free_port()
    with browser_page() as page, background("python", "-m", "http.server", "--bind", LOOPBACK, other_port) as other:
        other.says("Serving")
        for _ in range(2):
            with guarded(port) as link:
                page.goto(link, wait_until="commit")
                page.get_by_text("Not Found").wait_for()
                inside = page.url

                sent = page.goto(f"http://{LOOPBACK}:{other_port}").request.all_headers()
                assert not {"authorization", "cookie"} & sent.keys()
                form = f"<form method=post action={inside}><button>Send</button></form>"
                page.evaluate("form => document.body.innerHTML = form", form)
                with page.expect_response(inside) as answer:
                    page.get_by_text("Send").click()
                assert answer.value.status == 403


def prefect_rows(query):
    with closing(sqlite3.connect(".occtext/prefect/prefect.db", timeout=30)) as database:
        return [row[0] for row in database.execute(query)]


def states(table):
    return sorted(prefect_rows(f"select state_type from {table}"))


def printed_exports(serve):
    """The environment of a second shell that followed the printed steps."""
    serve.says("prefect deployment run")
    exports = [shlex.split(line)[0].split("=", 1) for line in re.findall("export (.+)", serve.printed())]
    return {**dict(exports), "PREFECT_HOME": str(Path("client").resolve())}


START = ["prefect", "deployment", "run", "occtext/experiment"]


def hanging_actor(earlier=0):
    actors = wait_until(lambda: [int(line[1]) for line in begun()[earlier:] if line[0] == "s1/7"])
    return psutil.Process(actors[0])


def start_hanging_run(shell):
    earlier = len(begun())
    command(*START, "-p", "seeds=7", **shell)
    hanging_actor(earlier)


def start_from_the_form(page, seeds, settings):
    """The run's id. The browser ends on the run's page."""
    page.get_by_role("link", name="experiment", exact=True).first.click()
    page.get_by_role("button", name=re.compile("^Run")).first.click()
    page.get_by_text("Custom run").click()
    form = page.get_by_role("tabpanel", name="Form")
    form.get_by_text("A key=value on each line").wait_for()
    *_, seeds_box, settings_box, _ = form.get_by_role("textbox").all()
    seeds_box.fill(seeds)
    settings_box.fill(settings)
    page.wait_for_timeout(1000)  # the form takes up what was typed after a pause
    page.get_by_role("button", name="Submit").click()
    page.get_by_text("View run").click()
    page.wait_for_url("**/flow-run/*")
    return urlsplit(page.url).path.rpartition("/")[2]


def test_deployments_obey_only_their_owner_take_settings_show_progress_and_can_be_cancelled(head_start):
    project(Painter=faulty({"s1/7": "hang"}))
    with background("occtext", "serve", "--port", free_port()) as serve:
        shell = printed_exports(serve)
        api = shell["PREFECT_API_URL"]
        password = shell["PREFECT_API_AUTH_STRING"]
        assert len(assert_only_the_owner_may_post(f"{api}/deployments/filter", {}, password)) == 3
        with pytest.raises(InvalidStatus, match="401"):
            connect(f"{api.replace('http', 'ws')}/events/out")
        stale = occtext("run", status=2, **shell | {"PREFECT_API_AUTH_STRING": "an earlier one"})
        assert re.fullmatch("occtext: .*set PREFECT_API_AUTH_STRING.*\n", stale)

        with browser_page() as page:
            page.goto(serve.says(r"Prefect: (\S+)")[1], wait_until="commit")
            page.get_by_role("link", name="Deployments").first.click()
            page.get_by_text("ablation").first.wait_for()
            run = start_from_the_form(page, "7", "Painter.blue=9\n\ncluster.actors = 1\n")
            actor = hanging_actor()
            page.get_by_text("generate: 1 of 2 samples").wait_for()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_role("tabpanel", name="Artifacts").get_by_text("generate: 1 of 2 samples").wait_for()
        (made,) = Path("results/images").rglob("*.png")
        assert Image.open(made).getpixel((0, 0)) == (7, 0, 9)

        assert_in_no_arguments(password, serve)
        command("prefect", "flow-run", "cancel", run, **shell)
        wait_until(lambda: not alive([actor]))
        serve.says("Cancelled flow run")
        assert states("flow_run") == ["CANCELLED", "CANCELLED", "COMPLETED"]  # it, `generate` and `scenarios`
        assert "CRASHED" not in prefect_rows("select type from flow_run_state")
        wait_until(lambda: set(states("task_run")) <= {"CANCELLED", "COMPLETED"}, 20)

        Path("theirs/s0").mkdir(parents=True)
        made.copy("theirs/s0/0.png")
        parameters = ["-p", "seeds=[0,1,2]", "-p", 'settings={"pictures.rival": "theirs"}']
        command(*START, "--watch", "--watch-interval", "1", *parameters, **shell)
        assert len(pictures()) == 7
        wait_until(lambda: f"generate {STAND_IN}/s1/0" in prefect_rows("select name from task_run"))
        assert sorted(set(prefect_rows("select type from artifact"))) == ["markdown", "progress"]
        assert "validation" in command(*START, "-p", "methods=7", status=1, **shell).lower()
        assert assert_ends_and_leaves_nothing(serve, serve.terminate) == 0
        assert "Traceback" not in serve.printed()


def test_serve_with_the_users_password_leaves_no_run_open_and_no_process_however_it_ends(head_start):
    project(Painter=faulty({"s1/7": "hang"}))
    own = "me:it's 100% mine"
    with background("occtext", "serve", "--port", free_port(), PREFECT_SERVER_API_AUTH_STRING=own) as serve:
        shell = printed_exports(serve)
        assert shell["PREFECT_API_AUTH_STRING"] == own
        with browser_page() as page:
            page.goto(serve.says(r"Prefect: (\S+)")[1], wait_until="commit")
            page.get_by_role("link", name="Deployments").first.wait_for()
        start_hanging_run(shell)
        assert_ends_and_leaves_nothing(serve, serve.kill)
    assert states("flow_run") == ["COMPLETED", "RUNNING", "RUNNING"]

    for arguments in (["run"], ["serve"]):
        assert re.fullmatch("occtext: .*unset PREFECT_API_URL\n", occtext(*arguments, status=2, **shell))

    with background("occtext", "serve", "--port", free_port()) as serve:
        start_hanging_run(printed_exports(serve))
        assert assert_ends_and_leaves_nothing(serve, lambda: os.killpg(serve.pid, signal.SIGINT)) == 0
        assert "Traceback" not in serve.printed()
    assert states("flow_run") == ["CANCELLED", "CANCELLED", "COMPLETED", "COMPLETED", "CRASHED", "CRASHED"]
    assert not {"RUNNING", "PENDING"} & set(states("task_run"))


def test_a_teams_own_server_and_worker_run_prefect_yaml(head_start):
    occtext("init")
    project()
    port = free_port()
    api = {"PREFECT_API_URL": f"http://{LOOPBACK}:{port}/api", "PREFECT_HOME": str(Path(".occtext/prefect").resolve())}
    api["PWD"] = str(Path.cwd())  # as a shell sets it
    with background("prefect", "server", "start", "--host", LOOPBACK, "--port", port, **api):
        wait_until(lambda: listening(port))
        with background("prefect", "worker", "start", "--type", "process", "--pool", "occtext", **api) as worker:
            worker.says("started")
            command("prefect", "--no-prompt", "deploy", "--all", **api)
            command("prefect", "deployment", "run", "occtext/experiment", "--watch", "--watch-interval", "1", **api)
    assert len(pictures()) == 4


def test_a_file_that_takes_the_printed_password_becomes_private():
    Path("log").touch()
    Path("log").chmod(0o644)
    script = "from occtext.cli.links import hide_output_file; hide_output_file()"
    assert "only you" in command("sh", "-c", f"python -c '{script}' > log")
    assert stat.S_IMODE(Path("log").stat().st_mode) == 0o600


@pytest.mark.parametrize("outer", ["git", "git and DVC", "git that ignores the folder"])
def test_init_inside_a_repository(outer):
    command("git", "init")
    if outer == "git and DVC":
        occtext("init")
    ignored = outer == "git that ignores the folder"
    if ignored:
        Path(".gitignore").write_text("/deep/")
    occtext("init", "deep/sub")
    assert Path("deep/sub/.git").exists() == ignored
    assert Path("deep/sub/.dvc").exists() == (outer != "git and DVC")
    assert Path("." if outer == "git and DVC" else "deep/sub", ".dvc/plots/occtext.json").exists()

    project(folder="deep/sub")
    command("dvc", "repro", "scenarios", cwd="deep/sub")
    command("git", "add", "-A")
    assert ("deep/sub/dvc.lock" in command("git", "ls-files")) != ignored
