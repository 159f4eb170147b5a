"""What a user gets from the wheel or the git URL: a new environment with only the declared dependencies."""

import ast
import re
import shutil
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from helpers import REQUEST, ROOT, command, project, scores
from PIL import Image

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OWN_PACKAGES = {"occtext", "occtext_flows"}


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_package_that_the_source_imports_is_declared():
    """An install cannot show this for a package that another dependency happens to bring."""
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    declared = {distribution(requirement) for group in groups for requirement in group}
    sources = [*(ROOT / "occtext").rglob("*.py"), *(ROOT / "flows").rglob("*.py")]
    imported = {package for path in sources for package in imported_packages(path)}
    owners = packages_distributions()
    undeclared = {
        package
        for package in imported - OWN_PACKAGES - sys.stdlib_module_names
        if declared.isdisjoint(map(distribution, owners.get(package, [package])))
    }
    assert undeclared == set()


@pytest.fixture
def checkout(tmp_path_factory):
    """The files that a clone would have."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in command("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    return copy


class Installation:
    def __init__(self, folder):
        self.folder = folder

    def install(self, requirement):
        """The lock only chooses the versions, so that they are in uv's cache. It adds no package."""
        versions = self.folder / "versions.txt"
        command("uv", "venv", "--quiet", "--python", sys.executable, self.folder)
        command("uv", "export", "--quiet", "--frozen", "--no-hashes", "--no-emit-project", "-o", versions, cwd=ROOT)
        command("uv", "pip", "install", "--quiet", "--python", self.folder, "--constraints", versions, requirement)
        self.borrow_bytecode()

    def borrow_bytecode(self):
        """Compiling PyTorch takes longer than the test. Python uses only bytecode that matches the source beside it."""
        (packages,) = self.folder.glob("lib/*/site-packages")
        for folder, _, _ in list(packages.walk()):
            compiled = Path(sysconfig.get_path("purelib"), folder.relative_to(packages), "__pycache__")
            if compiled.is_dir() and not (folder / "__pycache__").exists():
                (folder / "__pycache__").symlink_to(compiled)

    def run(self, program, *arguments, **options):
        path = f"{self.folder / 'bin'}:{Path(shutil.which('git')).parent}"
        variables = {"PATH": path, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
        return command(self.folder / "bin" / program, *arguments, **variables, **options)

    def distributions(self):
        return {path.name.partition("-")[0] for path in self.folder.glob("lib/*/site-packages/*.dist-info")}


@pytest.fixture
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    yield Installation(folder)
    shutil.rmtree(folder)  # gigabytes, where uv cannot link to its cache


@pytest.mark.slow
def test_the_wheel_without_extras_renders_a_picture(checkout, installed):
    command("uv", "build", "--quiet", "--python", sys.executable, cwd=checkout)
    installed.install(next(checkout.glob("dist/*.whl")))
    assert installed.distributions().isdisjoint({"ray", "prefect", "mlflow", "dvc", "pytest"})

    request = [f"--{name}={value}" for name, value in REQUEST.items()]
    installed.run("occtext", "render", "--model=mini", *request, "--set=steps=10", "--set=mask.cutoff=2", "-o", "a.png")
    assert Image.open("a.png").size == (256, 256)
    assert "`pipeline` extra" in installed.run("occtext", "run", status=2)


@pytest.mark.slow
def test_the_git_url_with_the_pipeline_runs_an_experiment_with_the_real_judges(checkout, installed, head_start):
    for step in (["init"], ["add", "-A"], ["commit", "-m", "Copy"]):
        command("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *step, cwd=checkout)
    installed.install(f"occtext[pipeline] @ git+{checkout.as_uri()}")
    # The other build of OpenCV would overwrite this one, and needs libGL, which servers lack.
    assert {name for name in installed.distributions() if "opencv" in name} == {"opencv_python_headless"}

    installed.run("occtext", "init")
    assert "80 images, 80 to make" in installed.run("occtext", "run", "--dry-run")
    assert "generate" in installed.run("dvc", "stage", "list")
    judges = {"reader": {"name": "rapidocr"}, "detector": {"name": "detr"}, "segmenter": {"name": "sam2"}}
    project(1, model="mini", methods=["flux"], seeds=0, steps=2, **judges)
    installed.run("occtext", "run")
    assert [row["status"] for row in scores()] == ["ok"]
