"""The ways in which a user gets the program, each from a clean start."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from support import CORPUS, ROOT, contents, new_environment

import vocabframe as vf

KERNELS = sorted(source.stem for source in ROOT.glob("src/vocabframe/native/*.c"))
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
NO_COMPILER = CLEAN | {"CC": "no-such-compiler"}


def missing_kernels(environment):
    program = "import vocabframe.native as n; print(*n.missing())"
    command = [environment / "bin/python", "-I", "-c", program]
    return subprocess.check_output(command, text=True).split()


def call(*words, env=CLEAN, **options):
    subprocess.run([str(word) for word in words], check=True, env=env, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that git would commit, as a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Test")):
        call("git", *words, cwd=folder)
    return folder


@pytest.mark.install
def test_the_readmes_first_command_builds_the_fixture(repository, tmp_path):
    call("git", "clone", "-q", repository, tmp_path)
    shutil.rmtree(tmp_path / "output")
    first = re.search(r"^python3 (run\.py .*)", (ROOT / "README.md").read_text("utf-8"), re.M)
    command = (sys.executable, *shlex.split(first[1], comments=True))
    call(*command, cwd=tmp_path)
    assert contents(tmp_path / "output") == contents(ROOT / "output")
    assert missing_kernels(tmp_path / ".venv") == []

    # An edited kernel is built again. With no compiler for that, the twins take over.
    shutil.rmtree(tmp_path / "output")
    with open(tmp_path / f"src/vocabframe/native/{KERNELS[0]}.c", "a") as source:
        source.write("\n")
    call(*command, cwd=tmp_path, env=NO_COMPILER)
    assert contents(tmp_path / "output") == contents(ROOT / "output")
    assert missing_kernels(tmp_path / ".venv") == KERNELS


@pytest.mark.install
def test_an_installed_copy_builds(repository, tmp_path):
    """The wheel comes first, so that the environment holds only what the wheel asks for."""
    pip = new_environment(tmp_path / "env")
    call(*pip, "wheel", "--no-deps", repository, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*-cp311-abi3-*.whl")
    files = repository.glob("src/vocabframe/**/*.*")
    with zipfile.ZipFile(wheel) as packed:
        assert {str(path.relative_to(repository / "src")) for path in files} <= {*packed.namelist()}
    for wanted, env, missing in [
        (wheel, CLEAN, []),
        (f"git+{repository.as_uri()}", CLEAN, []),
        (repository, NO_COMPILER, KERNELS),
    ]:
        call(*pip, "install", "-c", ROOT / "requirements/core.txt", wanted, env=env)
        assert missing_kernels(tmp_path / "env") == missing, wanted
        call(tmp_path / "env/bin/vocabframe", "build", CORPUS, cwd=tmp_path)
        assert vf.load(tmp_path / "output") == vf.build(CORPUS), wanted
        shutil.rmtree(tmp_path / "output")
        call(*pip, "uninstall", "--yes", "vocabframe")


def test_the_extra_all_has_every_other_but_torch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    del extras["torch"]  # gigabytes, which two commands need
    assert extras.pop("all") == [f"vocabframe[{','.join(sorted(extras))}]"]
    assert project["version"] == vf.__version__
