"""What Ray, Prefect and the store cost, with a stand-in that sleeps in place of a model.

python -m benchmarks.orchestration
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from occtext.experiment.config import read_experiment
from occtext.experiment.job import Job
from occtext.experiment.judging import finding_names
from occtext.experiment.plan import Plan
from occtext.experiment.reporting.report import write_report
from occtext.experiment.reporting.results import RunScores
from occtext.experiment.store import EncodedSample

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "tests")}
sys.path.append(ENVIRONMENT["PYTHONPATH"])


def project(scenarios: int, seeds: int, seconds: float = 0, actors: int | None = None) -> None:
    os.chdir(tempfile.mkdtemp(dir=ROOT))
    rows = [{"id": f"s{i}", "text": "COFFEE", "scene": "a red poster", "occluder": "cup"} for i in range(scenarios)]
    Path("scenarios.yaml").write_text(json.dumps(rows))
    profile = {
        "scenarios": "scenarios.yaml",
        "methods": ["stand_ins:Painter"],
        "seeds": f"0-{seeds - 1}",
        "reader": {"name": "stand_ins:Reader"},
        "detector": {"name": "stand_ins:Detector"},
        "segmenter": {"name": "stand_ins:Segmenter"},
        "Painter": {"seconds": seconds, "journal": os.getcwd()},
        "cluster": {"actors": actors},
    }
    Path("params.yaml").write_text(json.dumps({"profile": "p", "profiles": {"p": profile}}))


def occtext(*arguments: str, cpus: int = 0) -> str:
    """The command's time and the driver's peak memory."""
    start = time.perf_counter()
    environment = ENVIRONMENT | {"SLURM_CPUS_PER_TASK": str(cpus)}
    program = "import sys; from occtext.cli import main; assert not main(); print(open('/proc/self/status').read())"
    done = subprocess.run([sys.executable, "-c", program, *arguments], env=environment, capture_output=True, check=True)
    kilobytes = int(done.stdout.split(b"VmHWM:")[1].split()[0])
    return f"{time.perf_counter() - start:.1f} s, {kilobytes / 1e6:.2f} GB"


def starts() -> dict[str, list[float]]:
    """When each actor began each of its samples."""
    by_actor: dict[str, list[float]] = {}
    for _, actor, _, moment in map(str.split, Path("begun").read_text().splitlines()):
        by_actor.setdefault(actor, []).append(float(moment))
    return by_actor


def stored(scenarios: int, seeds: int, judged: bool) -> Job:
    project(scenarios, seeds)
    job = Job(Plan.of(read_experiment({})), Path("results"))
    fragment = {"text": "COFFEE", "corners": [(4, 13), (28, 13), (28, 19), (4, 19)]}
    detection = {"box": (0.4, 0.3, 0.6, 0.7), "score": 0.9}
    occlusion = detection | {"depth": "front", "hidden": 0.1, "similarity": 1}
    found = {"reader": fragment, "detector": detection, "segmenter": occlusion}
    for sample in job.missing():
        job.store.save(sample, EncodedSample("ok", image=sample.key.encode()))
        names = finding_names(job.judges, sample.scenario, job.store.record(sample)["sha256"], True) if judged else {}
        for role, name in names.items():
            job.store.save_finding(name, {"status": "ok", "size": (32, 32), "found": [found[role]]})
    return job


def first_sample() -> None:
    project(2, 2)
    launched = time.time()
    occtext("stage", "generate")
    print(f"command to first sample: {min(map(min, starts().values())) - launched:.1f} s")


def utilisation(seconds: float = 2) -> None:
    project(40, 16, seconds, actors=16)
    occtext("stage", "generate", cpus=16)
    times = starts().values()
    begin, end = max(map(min, times)), max(map(max, times)) + seconds  # from when the last actor is at work
    busy = sum(max(0, moment + seconds - max(moment, begin)) for moments in times for moment in moments)
    print(f"utilisation of {len(times)} actors: {busy / (len(times) * (end - begin)):.1%}")


def scaling() -> None:
    for scenarios in (80, 800):
        project(scenarios, 8)
        print(f"{8 * scenarios} samples from plan to MLflow: {occtext('run')}")


def resuming() -> None:
    job = stored(1000, 100, judged=False)
    next(job.store.root.rglob("*.json")).unlink()
    print(f"100,000 samples planned, and the one missing made: {occtext('stage', 'generate')}")


def report() -> None:
    job = stored(100, 100, judged=True)
    start = time.perf_counter()
    write_report(RunScores(job.plan, job.store))
    built = time.perf_counter() - start
    start = time.perf_counter()
    browser = ["chromium", "--headless", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    page = subprocess.run(
        [*browser, *["--no-sandbox"] * (os.getuid() == 0), "results/report.html"], capture_output=True
    )
    assert b"<figure" in page.stdout
    print(f"report of 10,000 samples: built in {built:.1f} s, opened in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as ROOT:
        for measure in (first_sample, utilisation, scaling, resuming, report):
            if measure.__name__ in sys.argv or len(sys.argv) == 1:
                measure()
