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
from vocabframe.cli import options
from vocabframe.cli.output import add_folder, show
from vocabframe.config import given
from vocabframe.display import byte_size, plural

if TYPE_CHECKING:
    from vocabframe.methods.trim.comparing import Comparison
    from vocabframe.methods.trim.result import Trimmed

_KEYWORDS = (
    *("revision", "counts", "min_count", "top_k", "coverage", "max_size", "preset", "keep_text"),
    *("keep_token", "keep_id", "keep_pattern", "keep_file", "chat_template", "model"),
    *("verify_size", "fast", "out", "force"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tokenizer", nargs="?", metavar="TOKENIZER", help="a hub name, folder or tokenizer.json")
    options.add_sources(parser)
    add_folder(parser)
    add("--revision", metavar="REF", help="a branch, tag or commit on the hub")
    add("--counts", metavar="FILE", help="use the counts.parquet of an earlier trim")
    add("--no-model", dest="model", action="store_false", help="leave the weights out")
    add("--dry-run", action="store_true", help="show the totals and savings, and write nothing")
    add("--verify-size", metavar="SIZE", help="how much of the corpus to check (default: 10MB)")
    add("--no-fast", dest="fast", action="store_false", help="never count with gigatoken")
    options.add_json(parser)
    add = parser.add_argument_group("limits").add_argument
    add("--min-count", type=int, metavar="N", help="leave out rarer corpus tokens (default: 1)")
    add("--top-k", type=int, metavar="N", help="take only the corpus's N commonest tokens")
    add("--coverage", type=float, metavar="F", help="stop at this share of the corpus's tokens")
    add("--max-size", type=int, metavar="N", help="cap the whole vocabulary; requests go last")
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
    from vocabframe.cli.summary import counts_summary, vocabulary_summary
    from vocabframe.methods.trim.presets import describe_presets

    if args.list_presets:
        presets = describe_presets()
        show(args, presets, "\n".join(f"{name:<18} {what}" for name, what in presets.items()))
        return 0
    if args.tokenizer is None:
        args.usage_error("give a TOKENIZER, or --list-presets")
    keywords = given({name: getattr(args, name) for name in _KEYWORDS})
    if args.dry_run:
        keywords |= {"verify_size": None, "out": None}
    source = options.sources(args, required=False)
    result = vf.trim(args.tokenizer, source, **keywords, **options.corpus_options(args))

    read, lines = counts_summary(result.counts) if result.counts else ({}, [])
    facts, written = vocabulary_summary(result, args.out)
    lines += _totals(result)
    if result.verification:
        lines += _checked(result.verification)
    elif result.counts and not args.dry_run:
        lines.append("No document was verified, since no SOURCE was given.")
    if args.dry_run:
        facts["out"], written = None, ["This was a dry run: nothing was written."]
    show(args, read | facts | _facts(result), "\n".join(lines + written))
    return 0


def _facts(result: "Trimmed") -> dict[str, Any]:
    dropped = result.selection.dropped_requested
    return {
        "unknown_tokens": result.selection.unknown_tokens,
        "dropped_requested": {old_id: sorted(reasons) for old_id, reasons in dropped.items()},
        "savings": result.savings and asdict(result.savings),
        "verification": result.verification and asdict(result.verification),
    }


def _totals(result: "Trimmed") -> list[str]:
    header, savings = result.header, result.savings
    size, reasons = header["original_size"], header["counts_by_reason"]
    lines = [f"Kept {len(result):,} of {plural(size, 'token')} ({len(result) / size:.1%})."]
    lines += [f"  {number:>9,}  {reason}" for reason, number in reasons.items()]
    if header["excluded_types"]:
        share = header["excluded_tokens"] / header["total_tokens"]
        lines.append(
            f"Removed {plural(header['excluded_types'], 'type')} that the corpus uses, "
            f"{share:.2%} of its tokens."
        )
    if savings:
        change = savings.bytes_after / savings.bytes_before - 1
        lines.append(
            f"The model goes from {savings.parameters_before:,} to "
            f"{savings.parameters_after:,} parameters, {byte_size(savings.bytes_before)} to "
            f"{byte_size(savings.bytes_after)} ({change:.1%})."
        )
    return lines


def _checked(checked: "Comparison") -> list[str]:
    what = "the whole corpus" if checked.whole else "a sample of the corpus"
    return [
        f"Verified {what}: {byte_size(checked.bytes)} of {plural(checked.documents, 'document')}.",
        f"  {plural(checked.changed_documents, 'document')} changed, {checked.growth:+.2%} tokens, "
        f"{plural(checked.new_unknowns, 'new unk')}",
    ]
