"""Learn a subword tokenizer whose pieces follow morphemes

It has the 256 bytes, N segments and one BOS, and so can encode anything.

examples:
  vocabframe harris corpus/
  vocabframe harris 'shards/*.jsonl.zst' --segments 4096 --out tokenizer
  vocabframe harris corpus/ --morphology 1.5     truer cuts, more tokens
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import add_folder, show
from vocabframe.display import plural


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    add_folder(parser)
    options.add_json(parser)
    add = parser.add_argument_group("choosing").add_argument
    add("--segments", type=int, default=8192, metavar="N", help="default: 8192, for 8449 entries")
    add("--method", choices=("guided", "classic"), default="guided", help="default: guided")
    add(
        "--morphology",
        type=float,
        metavar="F",
        help="the weight of true cuts against fewer tokens; 0 only compresses (default: 0.5)",
    )
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.cli.summary import corpus_summary, vocabulary_summary
    from vocabframe.methods.harris.slabs import spelled_bytes

    vocabulary = vf.harris(
        options.sources(args),
        segments=args.segments,
        method=args.method,
        morphology=args.morphology,
        out=args.out,
        force=args.force,
        **options.corpus_options(args),
    )

    assert vocabulary.counts is not None
    read, lines = corpus_summary(vocabulary.counts)
    facts, written = vocabulary_summary(vocabulary, args.out)
    size, tokens = spelled_bytes(vocabulary.frame), facts["total_tokens"]
    facts |= {
        "segments": len(vocabulary) - 257,
        "bytes_per_token": size / tokens if tokens else None,
    }
    learned = f"Learned {plural(facts['segments'], 'segment')}"
    if tokens:
        learned += f": the corpus is {plural(tokens, 'token')} of {size / tokens:.2f} bytes each"
    show(args, read | facts, "\n".join([*lines, f"{learned}.", *written]))
    return 0
