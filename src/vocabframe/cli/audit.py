"""Hold a vocabulary or a tokenizer against a corpus, and show its waste

examples:
  vocabframe audit output corpus/
  vocabframe audit openai-community/gpt2 corpus/ --dim 768
  vocabframe audit output corpus/ --max-unused 0.1 --max-unknown 0.02 --json
  vocabframe audit output languages/ --min-bytes-per-token 3 --each-source
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show, tell
from vocabframe.errors import GateError

_MOST_TOLD = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "vocabulary",
        metavar="DIR|TOKENIZER",
        help="a result's folder; or a tokenizer.json, its folder or its hub name",
    )
    options.add_sources(parser)
    add("--dim", type=int, metavar="D", help="price the waste in embeddings of this width")
    add("--rare-below", type=int, default=10, metavar="N", help="too rare to learn (default: 10)")
    add("--max-unused", type=float, metavar="F", help="exit 1 if more of the entries never occur")
    add("--max-unknown", type=float, metavar="F", help="exit 1 if more of the tokens are unk")
    add("--max-byte-fallback", type=float, metavar="F", help="or are a part of a character")
    add("--min-bytes-per-token", type=float, metavar="B", help="exit 1 if tokens are shorter")
    add("--each-source", action="store_true", help="hold every file to the limits, too")
    add("--revision", metavar="REF", help="of a tokenizer on the hub")
    options.add_json(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    sources = options.sources(args)
    result = vf.audit(
        args.vocabulary,
        sources,
        dim=args.dim,
        rare_below=args.rare_below,
        max_unused=args.max_unused,
        max_unknown=args.max_unknown,
        max_byte_fallback=args.max_byte_fallback,
        min_bytes_per_token=args.min_bytes_per_token,
        each_source=args.each_source,
        revision=args.revision,
        **options.corpus_options(args),
    )
    failures = list(result.failures[:_MOST_TOLD])
    if rest := len(result.failures) - len(failures):
        failures.append(f"{rest:,} more, which --json lists under failures")
    error = GateError("; ".join(failures)) if failures else None
    show(args, result.facts if args.json else {}, str(result), error)
    for failure in failures:
        tell(f"failed: {failure}")
    return 1 if failures else 0
