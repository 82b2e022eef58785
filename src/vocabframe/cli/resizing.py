"""The flags and the summary of the commands that change an existing tokenizer and its model."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from vocabframe.cli import options
from vocabframe.cli.output import add_folder, show
from vocabframe.settings import given
from vocabframe.show.text import byte_size, plural, quote

if TYPE_CHECKING:
    from vocabframe.checkpoint.original import Savings
    from vocabframe.methods.grow.result import Grown
    from vocabframe.methods.trim.result import Trimmed
    from vocabframe.subword.comparing import HeldOut, Verified

_KEYWORDS = ("revision", "model", "pad_to_multiple", "held_out", "verify_size", "out", "force")


def configure(parser: argparse.ArgumentParser, verify_size: str) -> None:
    options.add_sources(parser)
    add_folder(parser)
    add = parser.add_argument
    add("--revision", metavar="REF", help="a branch, tag or commit on the hub")
    add("--no-model", dest="model", action="store_false", help="leave the weights out")
    add("--pad-to-multiple", type=int, metavar="N", help="round the model's rows up to this")
    add(
        "--held-out",
        action="append",
        type=options.Named,
        metavar="SOURCE",
        help="measure the change on this other text; repeatable",
    )
    add("--dry-run", action="store_true", help="show the totals, and write nothing")
    add("--verify-size", metavar="SIZE", help=f"how much text to check (default: {verify_size})")
    options.add_json(parser)


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    found = given({name: getattr(args, name) for name in _KEYWORDS})
    return found | ({"verify_size": None, "out": None} if args.dry_run else {})


def model_lines(args: argparse.Namespace, savings: "Savings | None") -> list[str]:
    if savings is None:
        return ["No weights came with the tokenizer, so there is no model."] if args.model else []
    change = savings.bytes_after / savings.bytes_before - 1
    return [
        f"The model goes from {savings.parameters_before:,} to "
        f"{savings.parameters_after:,} parameters, {byte_size(savings.bytes_before)} to "
        f"{byte_size(savings.bytes_after)} ({change:+.1%})."
    ]


def verified_lines(checked: "Verified") -> list[str]:
    what = "the whole corpus" if checked.whole else "a sample of the corpus"
    return _compared(f"Verified {what}", checked, checked.growth)


def show_result(
    args: argparse.Namespace, result: "Trimmed | Grown", facts: dict[str, Any], lines: list[str]
) -> None:
    from vocabframe.cli.summary import vocabulary_summary

    header, written = vocabulary_summary(result, args.out)
    if args.dry_run:
        header["out"], written = None, ["This was a dry run: nothing was written."]
    for name in ("savings", "verification", "held_out"):
        facts[name] = (figures := getattr(result, name)) and asdict(figures)
    if held := result.held_out:
        lines += _compared("Held out", held, held.token_growth)
        lines += ["  the commonest words that now break:"] if held.broken_words else []
        lines += [
            f"  {word.count:>9,}  {quote(word.text)}: {' '.join(map(quote, word.after))}"
            for word in held.broken_words
        ]
    show(args, facts | header, "\n".join(lines + written))


def _compared(title: str, figures: "Verified | HeldOut", growth: float) -> list[str]:
    return [
        f"{title}: {byte_size(figures.bytes)} of {plural(figures.documents, 'document')}.",
        f"  {plural(figures.changed_documents, 'document')} changed, {growth:+.2%} tokens, "
        f"{plural(figures.new_unknowns, 'new unk')}",
    ]
