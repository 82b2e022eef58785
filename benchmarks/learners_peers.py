"""What one would run instead of a learner:  learners_peers.py NAME TEXT FOLDER [SIZE [MODEL]]"""

import sys
from pathlib import Path


def sentencepiece(text: str, folder: str, size: str) -> None:
    """Unigram, with bytes for unknown characters and no normalising."""
    from sentencepiece import SentencePieceTrainer

    SentencePieceTrainer.train(
        input=text,
        model_prefix=f"{folder}/tokenizer",
        vocab_size=int(size),
        byte_fallback=True,
        normalization_rule_name="identity",
        max_sentence_length=2**20,
        num_threads=2,
        minloglevel=2,
    )


def wordpiecetrainer(text: str, folder: str, size: str) -> None:
    from tokenizers import BertWordPieceTokenizer

    tokenizer = BertWordPieceTokenizer(lowercase=False)
    tokenizer.train(text, vocab_size=int(size), show_progress=False)
    tokenizer.save(f"{folder}/tokenizer.json")


def train_new_from_iterator(text: str, folder: str, size: str, model: str) -> None:
    from transformers import AutoTokenizer

    lines = Path(text).read_text("utf-8").splitlines()
    batches = (lines[at : at + 1000] for at in range(0, len(lines), 1000))
    original = AutoTokenizer.from_pretrained(model)
    new = original.train_new_from_iterator(batches, int(size), show_progress=False)
    new.save_pretrained(folder)


def paritybpetrainer(texts: str, folder: str, merges: str) -> None:
    """TEXT is a folder with LANGUAGE.train.txt and LANGUAGE.parallel.txt."""
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

    from vocabframe.tokenizer.splits import Split

    tokenizer = Tokenizer(models.BPE())
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    splitter = pre_tokenizers.Split(Regex(Split().pattern), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([splitter, spelling])
    train, parallel = (
        [path.read_text("utf-8").splitlines() for path in sorted(Path(texts).glob(f"*.{name}.txt"))]
        for name in ("train", "parallel")
    )
    options = {"initial_alphabet": spelling.alphabet(), "show_progress": False}
    trainer = trainers.ParityBpeTrainer(int(merges), **options)
    trainer.train_from_iterator(tokenizer, train, parallel)
    tokenizer.save(f"{folder}/tokenizer.json")


def count(text: str, folder: str) -> None:
    """Not for timing: writes FOLDER/tokens, the number of tokens that the lines take."""
    lines, files = Path(text).read_text("utf-8").splitlines(), Path(folder)
    if (files / "tokenizer.json").exists():
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        tokenizer.no_truncation()
        encoded = tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    else:
        from sentencepiece import SentencePieceProcessor

        encoded = SentencePieceProcessor(f"{folder}/tokenizer.model").encode(lines)
    (files / "tokens").write_text(str(sum(map(len, encoded))))


if __name__ == "__main__":
    Path(sys.argv[3]).mkdir(exist_ok=True)
    globals()[sys.argv[1]](*sys.argv[2:])
