"""One very long pre-token is refused before it takes more memory than the limit allows."""

import pytest
from support import quietly
from trimming.tiny import folder_of

import vocabframe as vf

LIMIT = {"memory_limit": "400MB"}


def test_bpe_refuses_tokens_that_it_could_not_write(tmp_path):
    # The tokens double up to the whole run, and so come to twice its 4.2 MB.
    with pytest.raises(vf.ConfigError, match=r"tokens of 8\.4 MB in all .* max_token_length"):
        vf.bpe(iter(["a" * 2**22]), min_count=1, out=tmp_path / "new", **LIMIT)
    assert not (tmp_path / "new").exists()
    with quietly():
        assert len(vf.bpe(iter(["a" * 2**22]), max_token_length=16, **LIMIT)) == 256 + 4 + 3


def test_harris_refuses_a_run_that_it_could_not_encode():
    with pytest.raises(vf.ConfigError, match=r"pre-token of 2\.0 MB .*600MB"):
        vf.harris(iter(["a" * 2 * 10**6]), **LIMIT)


def test_grow_refuses_tokens_that_it_could_not_write(tmp_path):
    # 2 + 4 + ... + 2**19 characters
    with pytest.raises(vf.ConfigError, match="new tokens of 1,048,574 characters"):
        vf.grow(
            folder_of(tmp_path), iter(["q" * 2**19]), add=30, min_count=1, verify_size=None, **LIMIT
        )
