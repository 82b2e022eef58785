"""Count a corpus once, for the --counts of build, bpe or harris

examples:
  vocabframe count corpus/ --out counts.parquet
  vocabframe count news.jsonl --documents --lowercase --out news.parquet
  vocabframe count web/ --split gpt4 --out web.parquet      pre-tokens, for bpe or harris
"""

import argparse

import vocabframe as vf
from vocabframe.cli import learning, options
from vocabframe.cli.output import show
from vocabframe.settings import CountOptions


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "--out", default="counts.parquet", metavar="FILE", help="default: counts.parquet"
    )
    options.add_json(parser)
    options.add_scan_options(parser, documents=True)
    learning.add_split(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.cli.summary import counts_summary

    counts = vf.count(
        options.sources(args),
        documents=args.documents,
        split=args.split,
        digits=args.digits,
        config=args.config,
        out=args.out,
        **options.corpus_options(args, CountOptions),
    )
    facts, lines = counts_summary(counts)
    show(args, facts | {"out": args.out}, "\n".join([*lines, f"Wrote {args.out}."]))
    return 0
