"""Each type of model that transformers has is trimmed and grown rightly, or is refused.

`pytest -m torch -s` on this file prints how many there are of each outcome.
"""

import shutil
from collections import Counter

import pytest

from vocabframe.model.configs import MODEL_TYPES, TEXT_PARTS

SHARES = 8
MUST_PASS = {"bart", "bert", "clip", "gemma3", "gemma4_text", "gpt2", "inkling_text", "lfm2"}
MUST_PASS |= {"llama", "mamba2", "modernbert", "qwen2_vl", "qwen3", "t5", "xlm-roberta"}
KINDS = [kind for kind, row in MODEL_TYPES.items() if row.keys() & {"vocab_size", *TEXT_PARTS}]


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("share", range(SHARES))
def test_each_type_passes_or_is_refused(tmp_path, share):
    from trimming.every_model import OUTCOMES, model_class, outcome

    found = {}
    for kind in filter(model_class, KINDS[share::SHARES]):
        found[kind] = outcome(kind, tmp_path / kind)
        shutil.rmtree(tmp_path / kind, ignore_errors=True)
    counted = Counter(found.values())
    print(len(found), "types:", dict(counted))
    assert {kind: found[kind] for kind in found if found[kind] not in OUTCOMES} == {}
    assert [kind for kind in found.keys() & MUST_PASS if found[kind] != "passed"] == []
    assert counted["passed"] > len(found) / 2
