"""Build a vocabulary by frequency

examples:
  vocabframe build corpus/
  vocabframe build 'shards/*.jsonl.zst' --lowercase --max-size 32000 --out vocab
  vocabframe build --counts 2025.parquet 2026.parquet --min-count 5
"""

import argparse

import vocabframe as vf
from vocabframe.cli import learning, options
from vocabframe.cli.output import add_folder, show
from vocabframe.settings import REQUIRED_RESERVED, BuildOptions
from vocabframe.show.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    add = parser.add_argument
    add_folder(parser)
    add("--records", metavar="FILE", help="build from token records in Parquet")
    add("--counts", nargs="+", action="extend", metavar="FILE", help="build from counts files")
    add("--extend", metavar="DIR", help="keep every ID of this vocabulary, and append")
    options.add_json(parser)
    add = parser.add_argument_group("choosing").add_argument
    add("--max-size", type=int, metavar="N", help="entries, reserved included (default: 50000)")
    add("--min-count", type=int, metavar="N", help="exclude rarer types (default: 1)")
    add("--coverage", type=float, metavar="F", help="stop at this share of the non-blank tokens")
    add("--min-docs", type=int, metavar="N", help="exclude types in fewer documents")
    add("--max-doc-share", type=float, metavar="F", help="exclude types in more of the documents")
    add("--reserved", action="append", metavar="TEXT", help="reserve this after <eos>; repeatable")
    learning.add_mix(parser)
    options.add_scan_options(parser, documents=True)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.cli.summary import counts_summary, vocabulary_summary

    has_corpus = bool(args.sources or args.manifest)
    if has_corpus + bool(args.records) + bool(args.counts) != 1:
        args.usage_error("give one of: SOURCE (or --manifest), --records, --counts")
    if args.reserved:
        args.reserved = [*REQUIRED_RESERVED, *args.reserved]
    vocabulary = vf.build(
        options.sources(args, required=False),
        records=args.records,
        counts=args.counts,
        extend=args.extend,
        weights=args.weights,
        balance=args.balance,
        config=args.config,
        out=args.out,
        force=args.force,
        **options.corpus_options(args, BuildOptions),
    )

    assert vocabulary.counts is not None
    read, lines = counts_summary(vocabulary.counts)
    facts, written = vocabulary_summary(vocabulary, args.out)
    if facts["excluded_types"]:
        share = facts["excluded_tokens"] / facts["total_tokens"]
        lines.append(f"Excluded {plural(facts['excluded_types'], 'type')}, {share:.2%} of tokens.")
    show(args, read | facts, "\n".join(lines + written))
    return 0
