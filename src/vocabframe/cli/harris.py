"""Learn a subword tokenizer whose pieces follow morphemes

It has the 256 bytes, N segments, BOS and any further reserved strings.

examples:
  vocabframe harris corpus/
  vocabframe harris 'shards/*.jsonl.zst' --segments 4096 --out tokenizer
  vocabframe harris corpus/ --morphology 1.5     truer cuts, more tokens
"""

import argparse

import vocabframe as vf
from vocabframe.cli import learning, options


def configure(parser: argparse.ArgumentParser) -> None:
    learning.add_inputs(parser)
    add = parser.add_argument_group("choosing").add_argument
    add("--segments", type=int, default=8192, metavar="N", help="default: 8192, for 8449 entries")
    add("--method", choices=("guided", "classic"), default="guided", help="default: guided")
    add(
        "--morphology",
        type=float,
        metavar="F",
        help="the weight of true cuts against fewer tokens; 0 only compresses (default: 0.5)",
    )
    learning.add_settings(parser)


def run(args: argparse.Namespace) -> int:
    vocabulary = vf.harris(
        options.sources(args, required=not args.counts),
        segments=args.segments,
        method=args.method,
        morphology=args.morphology,
        **learning.keywords(args),
    )
    learning.show_result(args, vocabulary, "segment")
    return 0
