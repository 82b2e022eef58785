"""The rows and configs of a grown or padded model."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer
from trimming.tiny import folder_of, read_tensors, tensor, trained, write_tensors

import vocabframe as vf

OLD = Tokenizer.from_str(trained("byte_level")).get_vocab()
SIZE = len(OLD)
TEXTS = ["qx", "qx", "qxx"]  # gives qx, and then qxx
Q, X = OLD["q"], OLD["x"]


def grow(tmp_path, tensors, rows, config=(), **options):
    folder = folder_of(tmp_path / "old", config={"vocab_size": rows, **dict(config)})
    write_tensors(folder / "model.safetensors", tensors)
    vf.grow(folder, iter(TEXTS), add=2, min_count=1, out=tmp_path / "new", **options)
    stated = json.loads((tmp_path / "new/config.json").read_bytes())["vocab_size"]
    return read_tensors(tmp_path / "new/model.safetensors"), stated


def numbers(*shape):
    values = np.random.default_rng(0).normal(size=shape).astype("<f4")
    return "F32", values.view("<u4")


@pytest.mark.parametrize(
    ("rows", "multiple", "after"),
    [
        (SIZE, None, SIZE + 2),
        (SIZE + 1, None, SIZE + 2),
        (SIZE + 9, None, SIZE + 9),
        (SIZE - 1, None, SIZE + 2),
        (SIZE, 64, 448),
    ],
)
def test_new_rows_are_means_and_old_rows_keep_their_bytes(tmp_path, rows, multiple, after):
    tensors = {"wte.weight": numbers(rows, 3), "lm_head.weight": numbers(rows, 2)}
    tensors |= {"lm_head.bias": numbers(rows), "norm.weight": tensor("F32", 3)}
    found, stated = grow(tmp_path, tensors, rows, pad_to_multiple=multiple)
    np.testing.assert_equal(found.pop("norm.weight"), tensors["norm.weight"][1])
    for name, new in found.items():
        new, old = new.view("<f4"), tensors[name][1].view("<f4")
        assert len(new) == stated == after
        kept = [row for row in range(rows) if row not in (SIZE, SIZE + 1)]
        np.testing.assert_equal(new[kept], old[kept])
        means = [(old[Q] + old[X]) / 2, (old[Q] + 2 * old[X]) / 3]
        np.testing.assert_allclose(new[SIZE : SIZE + 2], means, atol=1e-6)
        for row in set(range(rows, after)) - {SIZE, SIZE + 1}:
            np.testing.assert_allclose(new[row], old.mean(0), atol=1e-6)


def test_bfloat16_is_rounded_to_the_nearest_and_then_the_even(tmp_path):
    table = np.zeros((SIZE, 3), "<u2")  # 0x3F80 is 1, and each step above it 1/128
    table[Q], table[X] = [0x3F80, 0x3F81, 0xBF80], [0x3F81, 0x3F82, 0x3F80]
    found, _ = grow(tmp_path, {"wte.weight": ("BF16", table)}, SIZE)
    assert found["wte.weight"][SIZE:].tolist() == [[0x3F80, 0x3F82, 0], [0x3F81, 0x3F82, 0x3EAB]]


@pytest.mark.parametrize(
    ("config", "named"),
    [({"pad_token_id": SIZE + 1}, "pad_token_id"), ({"model_type": "whisper"}, "highest IDs")],
)
def test_ids_that_already_mean_something_are_not_given_away(tmp_path, config, named):
    with pytest.raises(vf.ConfigError, match=named):
        grow(tmp_path, {"wte.weight": numbers(SIZE, 2)}, SIZE, config)


def test_a_trim_is_padded_with_the_mean_of_its_rows(tmp_path):
    folder, table = folder_of(tmp_path / "old", config={"vocab_size": SIZE}), numbers(SIZE, 2)
    write_tensors(folder / "model.safetensors", {"wte.weight": table})
    result = vf.trim(folder, keep_text="the", pad_to_multiple=100, out=tmp_path / "new")
    new = read_tensors(tmp_path / "new/model.safetensors")["wte.weight"].view("<f4")
    kept = table[1].view("<f4")[result.frame["old_id"].to_list()]
    np.testing.assert_allclose(new, [*kept, *[kept.mean(0)] * (300 - len(kept))], atol=1e-6)
    assert result.savings.parameters_after == 600 and vf.verify(tmp_path / "new")
    assert not {"pad_to_multiple", "fill"} & {*vf.trim(folder, keep_text="the").header["config"]}
