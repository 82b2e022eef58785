import io
from functools import cache

import pytest
from formats.texts import TRAINING

_LLAMA = {
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "byte_fallback": True,
    "allow_whitespace_only_pieces": True,
    "split_digits": True,
}
STYLES = {
    "plain": {},
    "llama": _LLAMA,
    "llama_symbols": _LLAMA | {"user_defined_symbols": ["<sep>", "<h1>"]},
    "symbols": {"user_defined_symbols": ["<sep>", "\n", "ing"], "byte_fallback": True},
    "gemma": _LLAMA | {"add_dummy_prefix": False, "user_defined_symbols": ["<sep>", "\n", "▁▁"]},
    "spanning": {"split_by_whitespace": False, "normalization_rule_name": "identity"},
    "suffix": {"treat_whitespace_as_suffix": True},
}


@cache
def _trained(kind, style):
    import sentencepiece

    out, options = io.BytesIO(), {"hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TRAINING),
        model_writer=out,
        model_type=kind,
        vocab_size=640,
        **options | STYLES[style],
    )
    return out.getvalue()


@pytest.fixture
def sp_model(tmp_path):
    """Gives the file of a model that SentencePiece itself has trained."""

    def write(kind, style):
        path = tmp_path / f"{kind}-{style}" / "tokenizer.model"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(_trained(kind, style))
        return path

    return write
