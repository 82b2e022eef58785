"""The flags and the summary of the commands that learn a tokenizer."""

import argparse
from collections.abc import Sequence
from typing import Any

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import add_folder, show
from vocabframe.show.text import plural
from vocabframe.subword.options import SubwordOptions
from vocabframe.subword.splits import SPLITS


def add_inputs(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    add_folder(parser)
    about = "learn from what `count --split` wrote"
    parser.add_argument("--counts", nargs="+", action="extend", metavar="FILE", help=about)
    options.add_json(parser)


def add_split(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("pre-tokens").add_argument
    add("--split", choices=SPLITS, help="the rule for the stretches that no token crosses")
    add("--digits", type=int, metavar="N", help="the most in one (default: any; 3 under gpt4)")


def add_mix(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("mixing").add_argument
    add("--weights", metavar="W,W,...", help="one for each SOURCE or counts file")
    add("--balance", type=float, metavar="A", help="give each a share by its size to the power A")


def add_settings(parser: argparse.ArgumentParser) -> None:
    add_split(parser)
    add = parser.add_argument_group("markers").add_argument
    add("--reserved", action="append", metavar="TEXT", help="reserve this after <bos>; repeatable")
    add("--eos-token", metavar="TEXT", help="reserve this to end a document")
    add("--pad-token", metavar="TEXT", help="reserve this for padding")
    add("--chat-template", metavar="FILE", help="a Jinja template for apply_chat_template")
    add_mix(parser)
    options.add_corpus_options(parser)


def keywords(args: argparse.Namespace) -> Any:
    named = {"counts": args.counts, "out": args.out, "force": args.force}
    return named | options.corpus_options(args, SubwordOptions)


def show_result(
    args: argparse.Namespace, vocabulary: "vf.Vocabulary", slab: str, notes: Sequence[str] = ()
) -> None:
    from vocabframe.cli.summary import corpus_summary, vocabulary_summary
    from vocabframe.subword.slabs import spelled_bytes

    assert vocabulary.counts is not None
    read, lines = corpus_summary(vocabulary.counts)
    facts, written = vocabulary_summary(vocabulary, args.out)
    size, tokens = spelled_bytes(vocabulary.frame), facts["total_tokens"]
    found = len(vocabulary.frame.filter(slab=slab))
    facts |= {f"{slab}s": found, "bytes_per_token": size / tokens if tokens else None}
    learned = f"Learned {plural(found, slab)}"
    if tokens:
        learned += f": the corpus is {plural(tokens, 'token')} of {size / tokens:.2f} bytes each"
    show(args, read | facts, "\n".join([*lines, f"{learned}.", *notes, *written]))
