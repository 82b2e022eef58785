"""The `vocabframe` command."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

from vocabframe import __version__, native
from vocabframe.cli.failures import described, message_of
from vocabframe.cli.output import print_json, tell
from vocabframe.cli.parsing import Parser
from vocabframe.errors import VocabframeError, VocabframeWarning, notify, spelled
from vocabframe.show.progress import plain_lines

# Each has a module here, whose docstring is its help.
_BY_JOB = {
    "make a vocabulary or a tokenizer": ("build", "bpe", "harris", "count"),
    "fit a model to a corpus": ("trim", "grow"),
    "use it": ("encode", "decode", "export"),
    "check and measure it": ("verify", "audit", "compare", "diff", "sizes"),
    "look inside": ("explain", "report", "keywords", "contexts"),
}
COMMANDS = tuple(name for names in _BY_JOB.values() for name in names)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"vocabframe {__version__}")
        if lacking := native.missing():
            print(f"plain NumPy and Python in place of the C kernels: {', '.join(lacking)}")
        if count := native.kernel("count"):
            print(f"counting with the C kernel ({count.form()})")
        parser.exit()


def make_parser() -> tuple[Parser, dict[str, Parser]]:
    parser = Parser(
        prog="vocabframe",
        usage="vocabframe [-h] [--version] COMMAND ...",
        epilog="Start with: vocabframe build corpus/",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="and the kernels in use")
    commands = parser.add_subparsers(
        prog="vocabframe", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    lines = ["Turn a corpus into a vocabulary that you can trust, reproduce and inspect."]
    for job, names in _BY_JOB.items():
        lines.append(f"\n{job}:")
        for name in names:
            module = importlib.import_module(f"vocabframe.cli.{name}")
            summary, _, examples = (module.__doc__ or "").partition("\n\n")
            lines.append(f"  {name:<10}{summary}")
            command = commands.add_parser(name, description=summary, epilog=examples)
            module.configure(command)
            command.add_unattended()
            command.set_defaults(run=module.run, usage_error=command.error)
    parser.description = "\n".join(lines)
    return parser, dict(commands.choices)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = make_parser()
    command = commands.get(argv[0] if argv else "", parser)
    command.as_json = "--json" in argv[: [*argv, "--"].index("--")]
    if command is parser:
        parser.parse_args(argv)  # ends with the help, the version or an error
        parser.error("put the COMMAND first")
    try:
        args = command.parse_job(argv[1:])
    except VocabframeError as error:
        _fail(error, command.as_json)
        return 1
    if getattr(args, "threads", None):
        os.environ["POLARS_MAX_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(args.threads)
    if argv == sys.argv[1:]:  # we are the process, and not a guest in another program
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
        if args.quiet:
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
            os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
    logged = getattr(args, "progress", False) and not sys.stderr.isatty()
    with warnings.catch_warnings(), plain_lines() if logged else nullcontext():
        warnings.simplefilter("always", VocabframeWarning)
        warnings.showwarning = (lambda *_, **__: None) if args.quiet else _show_warning
        for notice in args.notices:
            notify("repeated_flag", notice)
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    try:
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (VocabframeError, OSError, MemoryError) as error:
        _fail(error, getattr(args, "json", False))
    return 1


def _fail(error: Exception, as_json: bool) -> None:
    tell(f"error: {message_of(error)}")
    if as_json:
        with suppress(OSError):  # standard output may be the very thing that failed
            print_json({"error": described(error)})


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"notice: {spelled(message, as_flags=True)}")
