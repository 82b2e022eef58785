"""What `--fill` is worth: a trimmed sentence model's cosine with the original, on other text.

The model is trimmed to the first lines of each file, and then embeds the last ones.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

import vocabframe as vf

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="a sentence a line")
    parser.add_argument("--fit", type=int, default=1000, help="lines of each file to trim to")
    parser.add_argument("--held", type=int, default=100, help="lines of each file to embed")
    parser.add_argument("--sizes", type=int, nargs="+", default=[32_000, 64_000])
    parser.add_argument("--no-alphabet", action="store_true", help="as in `trim`")
    args = parser.parse_args()
    files = [path.read_text("utf-8").splitlines() for path in args.files]
    if any(len(lines) < args.fit + args.held for lines in files):
        parser.error("a file has fewer lines than --fit and --held together")
    fit = [line for lines in files for line in lines[: args.fit]]
    held = [line for lines in files for line in lines[-args.held :]]
    original = embedded(NAME, held)
    print("| | entries | changed sentences | more tokens | mean cosine | lowest |")
    print("|---|--:|--:|--:|--:|--:|")
    for size in [None, *args.sizes]:
        with tempfile.TemporaryDirectory() as out:
            limits = {"max_size": size, "fill": size is not None, "alphabet": not args.no_alphabet}
            result = vf.trim(NAME, iter(fit), held_out=iter(held), out=out, **limits)
            cosines, cost = torch.cosine_similarity(original, embedded(out, held)), result.held_out
        print(
            f"| {'`--fill`' if size else 'the corpus alone'} | {len(result):,} "
            f"| {cost.changed_documents / cost.documents:.0%} | {cost.token_growth:.1%} "
            f"| {cosines.mean():.3f} | {cosines.min():.3f} |",
            flush=True,
        )


def embedded(source: str, texts: list[str]) -> torch.Tensor:
    """The mean of each text's last hidden states, as this model is pooled."""
    tokenizer, model = AutoTokenizer.from_pretrained(source), AutoModel.from_pretrained(source)
    with torch.no_grad():
        inputs = (tokenizer(text, truncation=True, return_tensors="pt") for text in texts)
        return torch.cat([model(**each).last_hidden_state.mean(1) for each in inputs])


if __name__ == "__main__":
    main()
