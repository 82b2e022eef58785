"""Times whole processes side by side: runs alternate, and medians are reported."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import corpora

VOCABFRAME = (sys.executable, "-m", "vocabframe")
RELEASE = "a4cc4ab"


@dataclass(frozen=True)
class Measure:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def release() -> tuple[object, ...]:
    """The command of the last release, out of this clone's history."""

    def make(folder: Path) -> None:
        root = Path(__file__).parent.parent
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=root)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        kernels = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
        subprocess.run(kernels, cwd=folder, check=True)

    return ("env", f"PYTHONPATH={corpora.cached(RELEASE, make) / 'src'}", *VOCABFRAME)


def measure(command: Sequence[object]) -> Measure:
    """One run. Linux starts a child's peak at its parent's, so keep the caller small."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measure(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6)


def side_by_side(commands: Mapping[str, Sequence[object]], runs: int = 3) -> dict[str, Measure]:
    """Median times and the highest peak of each command."""
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs)]
    return {
        name: Measure(
            statistics.median(each[name].seconds for each in rounds),
            statistics.median(each[name].cpu_seconds for each in rounds),
            max(each[name].peak_mb for each in rounds),
        )
        for name in commands
    }


def print_table(results: Mapping[str, Measure], base: str) -> None:
    """A Markdown table, with each time as a multiple of `base`'s."""
    print(f"| | seconds | CPU seconds | peak MB | time / {base} |\n|---|--:|--:|--:|--:|")
    for name, result in results.items():
        ratio = result.seconds / results[base].seconds
        cells = f"{result.seconds:.2f} | {result.cpu_seconds:.1f} | {result.peak_mb:.0f}"
        print(f"| {name} | {cells} | {ratio:.2f} |", flush=True)
