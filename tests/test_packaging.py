"""snugpack installs and runs outside its checkout. Its dependencies are borrowed from the tests' own."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.conftest import ROOT

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*arguments, cwd):
    done = subprocess.run(arguments, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("core", "certs", "webhook", "manifests", "src"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_snugpack_has_its_code_and_data(repository, tmp_path, source):
    pip, wanted = (sys.executable, "-m", "pip"), f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", repository, cwd=tmp_path)
        (wanted,) = tmp_path.glob("snugpack-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    python, snugpack = tmp_path / "venv/bin/python", tmp_path / "venv/bin/snugpack"
    run(*pip, "--python", python, "install", "--no-deps", wanted, cwd=tmp_path)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    found = run(python, "-c", "import snugpack.core.resources as r; print(r.__file__)", cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(packages)
    run(snugpack, "certs", "issue", "--dir=certs", "--host=127.0.0.1", cwd=tmp_path)
    rendered = run(
        snugpack, "render", "webhooks", "--url=https://127.0.0.1:8443", "--cert-dir=certs", cwd=tmp_path
    )
    assert "/mutate/pods" in rendered
    run(snugpack, "report", ROOT / "examples/cluster.json", "--html=report.html", cwd=tmp_path)
    assert "<style>" in (tmp_path / "report.html").read_text()
