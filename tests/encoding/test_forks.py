"""A Tokenizer in forked workers, whose parent has used the threads of Polars and tokenizers."""

import os
import subprocess
import sys

import pytest
from support import CORPUS

import vocabframe as vf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="fork is the default only there")

START = """
import multiprocessing, pickle, sys, warnings
import polars as pl, vocabframe as vf
warnings.simplefilter("ignore")
corpus, *folders = sys.argv[1:]
texts = ["the tide <eos> a</s> " * n for n in range(60)]
column = pl.concat([pl.Series(texts[:30]), pl.Series(texts[30:])])
records = vf.build(records=pl.DataFrame({"text": ["the", "tide"]}))
sources = [*folders, vf.build(corpus, stop_words=["the"]), records]
made = [vf.Tokenizer(source) for source in sources]

def use(tokenizer):
    flags = {"eos": True, "allow_special": True}
    ids = tokenizer.encode_batch(column, **flags)
    padded = tokenizer.encode_padded(texts, max_length=9, **flags)["input_ids"].tolist()
    cut = len(tokenizer) == 6 and tokenizer.encode(["tide"])
    return ids, padded, cut, tokenizer.tokenize(texts[2]), tokenizer.decode(ids[2])

expected = [use(each) for each in made]
"""
POOL = """
def inherited(at):
    try:
        made[at].encode_column(column)
    except vf.VocabframeError as error:
        assert "spawn" in str(error)
    else:
        raise AssertionError("encode_column was not refused")
    assert use(pickle.loads(pickle.dumps(made[at]))) == use(vf.Tokenizer(sources[at]))
    return use(made[at])

with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(inherited, range(len(made))).get(40) == expected
    assert pool.map_async(use, made).get(40) == expected
"""
LOADER = """
from torch.utils.data import DataLoader
options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
pairs = vf.Tokenizer(vf.build(iter(texts), ngrams=2))
(matrix,) = DataLoader([texts], batch_size=None, collate_fn=pairs.document_term_matrix, **options)
assert matrix.nnz and not (matrix != pairs.document_term_matrix(texts)).nnz
assert list(DataLoader(made, batch_size=None, collate_fn=use, **options)) == expected
"""


@pytest.mark.parametrize(
    "workers",
    [pytest.param(POOL, id="pool"), pytest.param(LOADER, marks=pytest.mark.torch, id="torch")],
)
def test_workers_give_the_parents_answers(learned, foreign, workers, tmp_path):
    vf.trim(foreign, keep_text="a b s", out=tmp_path)  # only its config.json names EOS and pad
    command = [sys.executable, "-c", START + workers, CORPUS, learned, foreign, tmp_path]
    # Set by hand, it keeps tokenizers from guarding itself against a fork.
    subprocess.run(command, env=os.environ | {"TOKENIZERS_PARALLELISM": "true"}, check=True)
