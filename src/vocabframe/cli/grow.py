"""Add tokens for a new language or domain to a BPE tokenizer and its model

examples:
  vocabframe grow HuggingFaceTB/SmolLM2-135M-Instruct czech/ --add 4000 --out smol-cs
  vocabframe grow my-model/ thai/ --add 2000 --script Thai --held-out thai-news.txt --dry-run
"""

import argparse

import vocabframe as vf
from vocabframe.cli import learning, options, resizing
from vocabframe.settings import given
from vocabframe.show.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tokenizer", metavar="TOKENIZER", help="a hub name, folder or tokenizer.json")
    resizing.configure(parser, verify_size="1MB")
    add = parser.add_argument_group("choosing").add_argument
    add("--add", type=int, required=True, metavar="N", help="the number of new entries")
    add("--script", action="append", metavar="NAME", help="only tokens that hold it; repeatable")
    learning.add_mix(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.cli.summary import corpus_summary

    own = given({name: getattr(args, name) for name in ("add", "script", "weights", "balance")})
    keywords = own | resizing.keywords(args) | options.corpus_options(args)
    result = vf.grow(args.tokenizer, options.sources(args), **keywords)

    assert result.counts is not None
    facts, lines = corpus_summary(result.counts)
    header = result.header
    before, after = header["tokens_before"], header["total_tokens"]
    lines.append(f"Added {plural(header['added'], 'token')} to {header['original_size']:,}.")
    if before:
        lines.append(f"The corpus goes from {before:,} to {after:,} tokens ({after / before:.1%}).")
    lines += resizing.model_lines(args, result.savings)
    if header["added"]:
        lines.append("The model now needs further training: it has never seen the new tokens.")
    lines += resizing.verified_lines(result.verification) if result.verification else []
    resizing.show_result(args, result, facts, lines)
    return 0
