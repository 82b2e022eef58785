"""Starts or joins Ray, with its usage reporting off."""

import logging
import os
import re
import secrets
import site
import socket
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl

from vocabframe.errors import ConfigError, VocabframeError, require

_WORKER_ENV = {"POLARS_MAX_THREADS": "1", "RAYON_NUM_THREADS": "1"}  # a task has one core
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray reads it only once


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the program already has is used as it is."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = require("ray", "ray")
    ours = not ray.is_initialized()
    cleanup = ExitStack()
    try:
        if ours and address == "local":
            _start(ray, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        elif ours:
            _init(ray, address, _WORKER_ENV)
        yield ray
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, VocabframeError):
            raise cause from None
        last_line = f"{type(cause or error).__name__}: {cause or error}".strip().splitlines()[-1]
        raise VocabframeError(
            f"The Ray cluster could not finish ({last_line}). "
            "Check that every node is up, has vocabframe and sees the sources."
        ) from error
    finally:
        if ours:
            ray.shutdown()
        cleanup.close()


def _start(ray: Any, home: Path) -> None:
    """A cluster of this machine alone, which listens on loopback and asks no other host.

    Even with reporting off, a head that finds no ~/ray_bootstrap_config.yaml asks the clouds'
    metadata addresses where it runs. So it starts in a home that has an empty one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    workers = _WORKER_ENV | {"HOME": str(Path.home())}
    head = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback
        **_secret(),
    }
    with (
        patch.dict(os.environ, head),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False, create=True),
    ):
        _init(ray, "local", workers, include_dashboard=False, num_cpus=pl.thread_pool_size())


def _secret() -> dict[str, str]:
    """Names the token that guards the cluster, which Ray would look for in the home folder."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
        return {}
    own = Path.home() / ".ray" / "auth_token"
    return {"RAY_AUTH_TOKEN_PATH": str(own)} if own.exists() else {"RAY_AUTH_TOKEN": _TOKEN}


def _init(ray: Any, address: str, workers: dict[str, str], **options: Any) -> None:
    try:
        if found := re.fullmatch(r"\[?([^/]+?)\]?:(\d{1,5})", address):
            # Ray itself would go on trying for many minutes.
            socket.create_connection((found[1], int(found[2])), timeout=10).close()
        with (
            warnings.catch_warnings(),
            # Else under `uv run` Ray uploads the current folder, corpus and all, to every worker.
            patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True),
        ):
            warnings.simplefilter("ignore")  # Ray's notes on its own future
            ray.init(
                address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                runtime_env={"env_vars": workers},
                **options,
            )
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise ConfigError(
            f"Ray at {address} cannot be reached ({error}). "
            "Pass the address that `ray start --head` printed, or --ray local."
        ) from error
