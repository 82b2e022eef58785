"""The `vocabframe` command."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from vocabframe import __version__, native
from vocabframe.cli import parsing
from vocabframe.cli.console import Console, to_stderr
from vocabframe.errors import Flag, UsageError, VocabframeError, VocabframeWarning, notify
from vocabframe.settings import LEAST_MEMORY, building, coding, inspecting, resizing, training
from vocabframe.settings.jobs import Flags, Job
from vocabframe.show.progress import plain_lines

# A job of settings/NAME.py is run by the function of its command's name in cli/NAME.py.
_BY_PURPOSE: dict[str, list[type[Job]]] = {
    "make a vocabulary or a tokenizer": [
        *(building.BuildJob, training.BpeJob, training.HarrisJob),
        *(training.UnigramJob, training.WordpieceJob, building.CountJob),
    ],
    "fit a model to a corpus": [
        *(resizing.TrimJob, resizing.GrowJob, training.RetrainJob),
        *(resizing.TuneJob, resizing.ScoreJob),
    ],
    "use it": [coding.EncodeJob, coding.DecodeJob, coding.ExportJob],
    "check and measure it": [
        *(inspecting.VerifyJob, inspecting.AuditJob, inspecting.CompareJob),
        *(inspecting.DiffJob, inspecting.SizesJob),
    ],
    "look inside": [
        *(inspecting.ExplainJob, inspecting.ReportJob),
        *(inspecting.KeywordsJob, inspecting.TrendsJob, inspecting.ContextsJob),
    ],
}


def _name(job: type[Job]) -> str:
    return job.__name__.removesuffix("Job").lower()


COMMANDS = {_name(job): job for jobs in _BY_PURPOSE.values() for job in jobs}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    dashes = [*argv, "--"].index("--")
    words, command = argv[:dashes], argv[0] if argv else ""
    quiet = "-q" in words or "--quiet" in words
    console = Console(Flags(json="--json" in words, quiet=quiet))  # until the job is known
    with warnings.catch_warnings():
        warnings.simplefilter("always", VocabframeWarning)
        vars(warnings)["showwarning"] = console.notice
        try:
            if command not in COMMANDS:
                status = _without_command(command)
            elif "-h" in words or "--help" in words:
                print(parsing.help_text(command, COMMANDS[command], is_whole="--help" in words))
                status = 0
            else:
                values = parsing.parse(COMMANDS[command], words[1:], argv[dashes + 1 :])
                status = _run(command, values, console, is_process=argv == sys.argv[1:])
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except UsageError as error:
            console.fail(error)
            to_stderr(f"See: vocabframe {f'{command} -h' if command in COMMANDS else '--help'}")
            return 2
        except (VocabframeError, OSError, MemoryError) as error:
            console.fail(error)
    return 1


def _without_command(word: str) -> int:
    if word == "--version":
        print(f"vocabframe {__version__}")
        if lacking := native.missing():
            print(f"plain NumPy and Python in place of the C kernels: {', '.join(lacking)}")
        if count := native.kernel("count"):
            print(f"counting with the C kernel ({count.form()})")
    elif word in ("", "-h", "--help"):
        print("usage: vocabframe COMMAND ...\n")
        print("Turn a corpus into a vocabulary that you can trust, reproduce and inspect.")
        for purpose, jobs in _BY_PURPOSE.items():
            lines = (f"  {_name(job):<10}{str(job.__doc__).splitlines()[0]}" for job in jobs)
            print(f"\n{purpose}:", *lines, sep="\n")
        print("\nStart with: vocabframe build corpus/")
        print("COMMAND -h shows its common options, and --version the kernels in use.")
    else:
        raise UsageError(parsing.not_known("command", word, list(COMMANDS)))
    return 0 if word else 2  # a script whose COMMAND is empty must not seem to have worked


def _run(command: str, values: dict[str, Any], console: Console, *, is_process: bool) -> int:
    kind = COMMANDS[command]
    if values.get("threads", 1) < 1:
        raise UsageError("--threads takes a whole number above 0")
    options, values = parsing.options_of(kind), kind.with_file(values)
    flags = console.flags = kind.flags.pick(values)
    defaults = {name: o.command_default for name, o in options.items() if o.command_default}
    values = defaults | values
    lacking = [parsing.usage(name, options[name]).strip("[]") for name in kind.lacking(values)]
    if lacking and not any(values.get(name) for name, each in options.items() if each.alone):
        raise UsageError(f"the following arguments are required: {', '.join(lacking)}")
    if "progress" in options:
        values["progress"] = not flags.quiet and (sys.stderr.isatty() or values.get("progress"))
    job = kind.of(values)
    if (getattr(job, "memory_limit", None) or LEAST_MEMORY) < LEAST_MEMORY:
        least = f"a run may need at least {LEAST_MEMORY // 10**6}MB; a lower "
        notify("memory", f"{least}{Flag('memory_limit')} only makes the counts spill sooner")
    if threads := values.get("threads"):
        for name in ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[name] = str(threads)
    if is_process:  # and not called from another program
        _tune_process(flags)
    module = importlib.import_module(f"vocabframe.cli.{kind.__module__.rpartition('.')[2]}")
    with plain_lines() if values.get("progress") and not sys.stderr.isatty() else nullcontext():
        getattr(module, command)(job, console)
    return int(console.has_failed)


def _tune_process(flags: Flags) -> None:
    """Before any heavy library loads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and its idle threads spin
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # holds less than its own
    if sys.platform == "linux":
        # Polars' allocator else keeps a fifth of the peak in freed pages, spread over arenas.
        arenas = max((os.cpu_count() or 1) // 2, 1)
        settings = f"dirty_decay_ms:50,muzzy_decay_ms:0,narenas:{arenas}"
        os.environ.setdefault("_RJEM_MALLOC_CONF", settings)
        os.environ.setdefault("POLARS_THP", "1")  # huge pages make up for the time
    # Else imports and the exit spend a good part of a short run looking for cycles.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if flags.quiet:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
