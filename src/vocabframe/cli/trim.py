"""Trim a tokenizer and its model to a corpus

examples:
  vocabframe trim distilbert/distilgpt2 corpus/ --out small-gpt2
  vocabframe trim my-model/ corpus/ --max-size 16000 --preset digits --dry-run
  vocabframe trim tokenizer.json --preset script:Latin --keep-text "Grüße!"
"""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import vocabframe as vf
from vocabframe.cli import options, resizing
from vocabframe.cli.output import show
from vocabframe.settings import given
from vocabframe.show.text import plural

if TYPE_CHECKING:
    from vocabframe.methods.trim.result import Trimmed

_KEYWORDS = (
    *("counts", "min_count", "top_k", "coverage", "max_size", "fill", "preset", "keep_text"),
    *("keep_token", "keep_id", "keep_pattern", "keep_file", "chat_template", "fast"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tokenizer", nargs="?", metavar="TOKENIZER", help="a hub name, folder or tokenizer.json")
    resizing.configure(parser, verify_size="10MB")
    add("--counts", metavar="FILE", help="use the counts.parquet of an earlier trim")
    add("--no-fast", dest="fast", action="store_false", help="never count with gigatoken")
    add = parser.add_argument_group("limits").add_argument
    add("--min-count", type=int, metavar="N", help="leave out rarer corpus tokens (default: 1)")
    add("--top-k", type=int, metavar="N", help="take only the corpus's N commonest tokens")
    add("--coverage", type=float, metavar="F", help="stop at this share of the corpus's tokens")
    add("--max-size", type=int, metavar="N", help="cap the whole vocabulary; requests go last")
    add("--fill", action="store_true", help="spend the room under the cap on likely tokens")
    add = parser.add_argument_group("requests (each repeatable)").add_argument
    add("--preset", action="append", metavar="NAME", help="keep a named set of tokens")
    add("--keep-text", action="append", metavar="TEXT", help="keep the tokens of this text")
    add("--keep-token", action="append", metavar="TOKEN", help="in the tokenizer's own spelling")
    add("--keep-id", action="append", type=int, metavar="N", help="by its ID in the original")
    add("--keep-pattern", action="append", metavar="REGEX", help="searched in decoded tokens")
    add("--keep-file", action="append", metavar="FILE", help="one token a line, no comments")
    add(
        "--no-chat-template",
        dest="chat_template",
        action="store_false",
        help="do not keep the tokens that the chat template writes",
    )
    add("--list-presets", action="store_true", help="show the presets and stop")
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.cli.summary import counts_summary
    from vocabframe.methods.trim.presets import describe_presets

    if args.list_presets:
        presets = describe_presets()
        show(args, presets, "\n".join(f"{name:<18} {what}" for name, what in presets.items()))
        return 0
    if args.tokenizer is None:
        args.usage_error("give a TOKENIZER, or --list-presets")
    keywords = resizing.keywords(args) | given({name: getattr(args, name) for name in _KEYWORDS})
    source = options.sources(args, required=False)
    result = vf.trim(args.tokenizer, source, **keywords, **options.corpus_options(args))

    read, lines = counts_summary(result.counts) if result.counts else ({}, [])
    lines += [*_totals(result), *resizing.model_lines(args, result.savings)]
    if result.verification:
        lines += resizing.verified_lines(result.verification)
    elif result.counts and not args.dry_run:
        lines.append("No document was verified, since no SOURCE was given.")
    if guess := result.estimate:
        lines.append(
            f"Estimate for new text of this kind: {guess.broken_share:.2%} of its tokens would "
            f"break up, going by the {plural(guess.seen_once, 'token')} that the corpus has only "
            "once. --held-out measures it."
        )
    resizing.show_result(args, result, read | _facts(result), lines)
    return 0


def _facts(result: "Trimmed") -> dict[str, Any]:
    dropped = result.selection.dropped_requested
    return {
        "unknown_tokens": result.selection.unknown_tokens,
        "dropped_requested": {old_id: sorted(reasons) for old_id, reasons in dropped.items()},
        "estimate": result.estimate and asdict(result.estimate),
    }


def _totals(result: "Trimmed") -> list[str]:
    header = result.header
    size, reasons = header["original_size"], header["counts_by_reason"]
    lines = [f"Kept {len(result):,} of {plural(size, 'token')} ({len(result) / size:.1%})."]
    lines += [f"  {number:>9,}  {reason}" for reason, number in reasons.items()]
    if header["excluded_types"]:
        share = header["excluded_tokens"] / header["total_tokens"]
        lines.append(
            f"Removed {plural(header['excluded_types'], 'type')} that the corpus uses, "
            f"{share:.2%} of its tokens."
        )
    return lines
