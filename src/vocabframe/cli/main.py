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
from contextlib import suppress
from typing import Any, NoReturn

from vocabframe import __version__, native
from vocabframe.cli.failures import described, message_of
from vocabframe.cli.output import print_json, tell
from vocabframe.errors import VocabframeError, VocabframeWarning

# Each has a module here, whose docstring is its help.
COMMANDS = (
    *("build", "count", "verify", "explain", "export"),
    *(
        "bpe",
        "harris",
        "encode",
        "decode",
        "trim",
        "grow",
        "audit",
        "sizes",
        "diff",
        "report",
        "keywords",
        "contexts",
    ),
)


class _Parser(argparse.ArgumentParser):
    as_json = False

    def error(self, message: str) -> NoReturn:
        if self.as_json:
            print_json({"error": {"kind": "usage", "message": message}})
        super().error(message)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"vocabframe {__version__}")
        if lacking := native.missing():
            print(f"plain NumPy and Python in place of the C kernels: {', '.join(lacking)}")
        if count := native.kernel("count"):
            print(f"counting with the C kernel ({count.form()})")
        parser.exit()


def make_parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(
        prog="vocabframe",
        description="Turn a corpus into a vocabulary that you can trust, reproduce and inspect.",
        epilog="Start with: vocabframe build corpus/",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="and the kernels in use")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"vocabframe.cli.{name}")
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.configure(command)
        command.set_defaults(run=module.run, usage_error=command.error)
    return parser, dict(commands.choices)


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser, commands = make_parser()
    for each in (parser, *commands.values()):
        each.as_json = "--json" in argv[: [*argv, "--"].index("--")]
    if argv and argv[0] in commands and "--" not in argv:
        args = commands[argv[0]].parse_intermixed_args(argv[1:])  # flags may stand among sources
    else:
        args = parser.parse_args(argv)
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
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", VocabframeWarning)
        warnings.showwarning = _show_warning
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
    tell(f"notice: {message}")
