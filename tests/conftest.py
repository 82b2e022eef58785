import json
from dataclasses import dataclass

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
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(params=[7, 2**21], ids=["tiny blocks", "usual blocks"])
def any_block(request, monkeypatch):
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", request.param)
