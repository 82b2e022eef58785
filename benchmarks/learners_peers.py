"""What one would run instead of a learner:  learners_peers.py NAME SIZE TEXT FOLDER [MODEL]"""

import sys
from pathlib import Path


def sentencepiece(size: int, text: str, folder: str) -> None:
    """Unigram, with bytes for unknown characters and no normalising."""
    from sentencepiece import SentencePieceTrainer

    SentencePieceTrainer.train(
        input=text,
        model_prefix=f"{folder}/tokenizer",
        vocab_size=size,
        byte_fallback=True,
        normalization_rule_name="identity",
        max_sentence_length=2**20,
        num_threads=2,
        minloglevel=2,
    )


def wordpiecetrainer(size: int, text: str, folder: str) -> None:
    from tokenizers import BertWordPieceTokenizer

    tokenizer = BertWordPieceTokenizer(lowercase=False)
    tokenizer.train(text, vocab_size=size, show_progress=False)
    tokenizer.save(f"{folder}/tokenizer.json")


def train_new_from_iterator(size: int, text: str, folder: str, model: str) -> None:
    from transformers import AutoTokenizer

    lines = Path(text).read_text("utf-8").splitlines()
    batches = (lines[at : at + 1000] for at in range(0, len(lines), 1000))
    original = AutoTokenizer.from_pretrained(model)
    original.train_new_from_iterator(batches, size, show_progress=False).save_pretrained(folder)


if __name__ == "__main__":
    name, size, text, folder, *model = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    globals()[name](int(size), text, folder, *model)
