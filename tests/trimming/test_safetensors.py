"""Damaged weights get a quick, clear refusal."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write
from trimming.test_model import SIZE, model

import vocabframe as vf
from vocabframe.model.tensors import read_tensors

GOOD = {"dtype": "F32", "shape": [SIZE, 2], "data_offsets": [0, 8 * SIZE]}
EMPTY = {"dtype": "U8", "shape": [0], "data_offsets": [8 * SIZE] * 2}
DAMAGED = {
    "200,000 dimensions": {"x": EMPTY | {"shape": [2**62] * 200_000 + [0]}},
    "a float shape": {"wte.weight": GOOD | {"shape": [float(SIZE), 2]}},
    "a string shape": {"x": EMPTY | {"shape": "ab"}},
    "a negative shape": {"wte.weight": GOOD | {"shape": [-SIZE, -2]}},
    "an end before its start": {"x": EMPTY | {"data_offsets": [8 * SIZE, 0]}},
    "too few bytes": {"x": EMPTY | {"dtype": "I64", "shape": [5]}},
    "an unknown type": {"x": EMPTY | {"dtype": "text"}},
    "metadata that is no text": {"__metadata__": {"format": [1]}},
}
CAPPED = """
import resource, sys, vocabframe as vf
vf.trim(sys.argv[1], keep_text="a")
used = resource.getrusage(resource.RUSAGE_SELF)
resource.setrlimit(resource.RLIMIT_CPU, (int(used.ru_utime + used.ru_stime) + 10,) * 2)
resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
for folder in sys.argv[2:]:
    try:
        vf.grow(folder, add_token="zorn")
    except vf.ConfigError as error:
        print(error)
"""


def content(entries):
    text = json.dumps({"wte.weight": GOOD} | entries).encode()
    return len(text).to_bytes(8, "little") + text + bytes(8 * SIZE)


def test_damaged_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    def folder(name, entries, config=()):
        (tmp_path / name).mkdir()
        return write(model(tmp_path / name, None, config), {"model.safetensors": content(entries)})

    folders = [folder(name, entries) for name, entries in ({"good": {}} | DAMAGED).items()]
    folders.append(folder("rows", {}, {"vocab_size": 10**12}))
    (folders[-1] / "model.safetensors").unlink()
    run = subprocess.run([sys.executable, "-c", CAPPED, *folders], capture_output=True, text=True)
    *weights, rows = run.stdout.splitlines()
    assert [" is not a whole safetensors file: " in line for line in weights] == [True] * len(
        DAMAGED
    )
    assert "vocab_size is 1000000000000" in rows and not run.stderr


VALUES = st.recursive(
    st.sampled_from([None, True, 0, 2, -1, 2.0, SIZE, 8 * SIZE, 2**64, "F32", "BF16", "I8", ""]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.peer
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    changes=st.dictionaries(st.sampled_from(list(GOOD)), VALUES, max_size=2), first=st.booleans()
)
def test_a_header_is_accepted_just_if_safetensors_accepts_it(tmp_path_factory, changes, first):
    import safetensors

    path = tmp_path_factory.getbasetemp() / "any.safetensors"
    path.write_bytes(content({"wte.weight": GOOD | changes} if first else {"x": EMPTY | changes}))
    try:
        safetensors.deserialize(path.read_bytes())
    except safetensors.SafetensorError:
        with pytest.raises(vf.ConfigError):
            read_tensors(path)
    else:
        assert read_tensors(path)
