import gc
import json
import os
import sys
from dataclasses import dataclass
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from vocabframe.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Many containers forbid it, and then each process that a test starts compiles the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# The tests run side by side, so these libraries' idle threads would spin on another test's core.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def pytest_collection_finish():
    gc.freeze()  # else every search for cycles goes through all that was imported


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, from a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        try:
            with patch.dict(os.environ):  # which --threads changes
                status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(params=[7, 2**21], ids=["tiny blocks", "usual blocks"])
def any_block(request, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", request.param)
