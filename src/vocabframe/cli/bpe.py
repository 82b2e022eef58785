"""Learn a byte-level BPE tokenizer

It has the 256 bytes, the merges, BOS and any further reserved strings.

examples:
  vocabframe bpe corpus/
  vocabframe bpe web/ code/ --weights 1,3 --split gpt4 --eos-token '<eos>' --pad-token '<pad>'
  vocabframe bpe --counts en.parquet cs.parquet --balance 0.5 --max-size 64000
"""

import argparse

import vocabframe as vf
from vocabframe.cli import learning, options
from vocabframe.show.text import byte_size, plural


def configure(parser: argparse.ArgumentParser) -> None:
    learning.add_inputs(parser)
    add = parser.add_argument_group("choosing").add_argument
    add("--max-size", type=int, metavar="N", help="entries, reserved included (default: 32000)")
    add("--min-count", type=int, metavar="N", help="merge no rarer pair (default: 1)")
    add("--max-token-length", type=int, metavar="N", help="in bytes (default: no limit)")
    add(
        "--learn-from", metavar="SIZE", help="the most text of distinct pre-tokens (default: 100MB)"
    )
    learning.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    vocabulary = vf.bpe(
        options.sources(args, required=not args.counts),
        max_size=args.max_size,
        min_count=args.min_count,
        max_token_length=args.max_token_length,
        learn_from=args.learn_from,
        **learning.keywords(args),
    )
    notes = []
    if rest := vocabulary.header.get("left_out"):
        notes.append(
            f"  --learn-from left out {plural(rest['types'], 'distinct pre-token')} "
            f"({byte_size(rest['bytes'])}), each with a count of {rest['count']:,} or less"
        )
    learning.show_result(args, vocabulary, "merge", notes)
    return 0
