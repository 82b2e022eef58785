r"""Say why a token is where it is

A token may be typed as vocabulary.txt shows it, such as \s for a space.

examples:
  vocabframe explain output --id 4
  vocabframe explain output harbour
  vocabframe explain output tide wind     why one comes before the other
  vocabframe explain openai-community/gpt2 '\sthe'
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show
from vocabframe.show.text import unescape


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR|TOKENIZER", help="a result's folder, a tokenizer.json or a hub name"
    )
    parser.add_argument("tokens", nargs="*", metavar="TOKEN", help="one, or two to compare")
    parser.add_argument("--id", type=int, metavar="N", help="an entry's ID instead of a token")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.tokens) > 2 or bool(args.tokens) == (args.id is not None):
        args.usage_error("give one TOKEN, two, or --id")
    from vocabframe.inspection.foreign import ours_or_foreign, spec_of  # loads Polars

    vocabulary = ours_or_foreign(args.folder)
    known = vocabulary if isinstance(vocabulary, vf.Vocabulary) else spec_of(vocabulary)
    tokens = [t if t in known.token_to_id else unescape(t) for t in args.tokens]
    explanation = vf.explain(vocabulary, *tokens, id=args.id)
    show(args, explanation.facts, explanation.text)
    return 0
