"""Counting once, document counts, and a corpus that grows."""

import math
from collections import Counter
from pathlib import Path

import pytest
import reference
from support import CORPUS, contents, ordinary, words, write

import vocabframe as vf

FILES = sorted(CORPUS.iterdir())
LINES = [line for path in FILES for line in path.read_text("utf-8").splitlines()]
TOKENS = [reference.tokens(line, drop_kind=["space"]) for line in LINES]


@pytest.mark.parametrize("flags", [(), ("--lowercase", "--documents", "--drop-kind", "space")])
def test_merged_counts_give_the_bytes_of_a_plain_build(cli, flags):
    cli("build", *FILES, *flags, "--max-size", 60, "--out", "plain")
    cli("count", FILES[0], *flags, "--out", "a.parquet")
    cli("count", *FILES[1:], *flags, "--out", "b.parquet")
    assert cli("build", "--counts", "a.parquet", "b.parquet", "--max-size", 60).status == 0
    assert contents(Path("output")) == contents(Path("plain"))
    assert cli("build", "--counts", "output/counts.parquet", "--max-size", 60).status == 0
    assert contents(Path("output")) == contents(Path("plain"))


def test_adding_counts():
    assert vf.build(counts=vf.count(FILES[:2]) + vf.count(FILES[2])) == vf.build(CORPUS)
    with pytest.warns(vf.VocabframeWarning, match=r"appears twice.*harbour\.txt"):
        vf.count(FILES[0]) + vf.count(CORPUS)


def test_counts_under_other_settings_are_refused():
    plain, lower = vf.count(FILES[0]), vf.count(FILES[1], lowercase=True)
    with pytest.raises(vf.ConfigError, match="lowercase False and True"):
        plain + lower
    with pytest.raises(vf.ConfigError, match="lowercase"):
        vf.build(counts=plain, lowercase=True)
    with pytest.raises(vf.ConfigError, match="documents=True"):
        vf.build(counts=plain, min_docs=2)


@pytest.mark.parametrize("options", [{}, {"pattern": r"\p{L}+ ?"}])
def test_document_counts_equal_a_plain_count(tmp_path, any_block, options):
    texts = ["", *(words(n, 60, kinds=50) for n in range(4))]
    write(tmp_path, {f"{n}.txt": text for n, text in enumerate(texts)})
    frame = vf.count(tmp_path, documents=True, memory_limit="1kB", **options).frame
    expected = Counter(token for text in texts for token in set(reference.tokens(text, **options)))
    assert dict(frame.select("text", "documents").rows()) == expected
    assert frame.select("text", "count").rows() == reference.ranking(texts, **options)


def test_document_limits():
    documents = ["a b c c c", "a b", "a", "a d"]
    options = {"drop_kind": "space", "min_docs": 2, "max_doc_share": 0.5}
    assert ordinary(vf.build(documents, **options)) == [("b", 2)]


@pytest.mark.peer
def test_document_limits_agree_with_gensim_and_scikit_learn(tmp_path):
    from gensim.corpora import Dictionary
    from gensim.models import TfidfModel
    from sklearn.feature_extraction.text import CountVectorizer

    ours = vf.build(CORPUS, per_line=True, drop_kind="space", min_docs=2, max_doc_share=0.3)
    documents = dict(ours.frame.filter(reserved=False).select("text", "documents").rows())
    dictionary = Dictionary(TOKENS)
    dictionary.filter_extremes(no_below=2, no_above=0.3)
    assert documents == {text: dictionary.dfs[id] for text, id in dictionary.token2id.items()}
    vectorizer = CountVectorizer(analyzer=list, min_df=2, max_df=0.3, binary=True)
    sums = vectorizer.fit_transform(TOKENS).toarray().sum(axis=0)
    assert documents == {text: sums[index] for text, index in vectorizer.vocabulary_.items()}

    vf.export(ours, format="gensim", out=tmp_path / "dictionary.txt")
    loaded = Dictionary.load_from_text(str(tmp_path / "dictionary.txt"))
    assert (loaded.token2id, loaded.num_docs) == (ours.token_to_id, len(LINES))
    assert loaded.dfs[ours.token_to_id["boats"]] == documents["boats"]
    weights = TfidfModel(dictionary=loaded, normalize=False)[loaded.doc2bow(["boats", "boats"])]
    expected = 2 * math.log2(len(LINES) / sum("boats" in tokens for tokens in TOKENS))
    assert weights == [(ours.token_to_id["boats"], pytest.approx(expected))]
    loaded.add_documents([["unheard-of"]])
    assert loaded.token2id["unheard-of"] == len(ours)


def test_extending_keeps_every_id(tmp_path):
    parent = vf.build(iter(["Z", "z", "y"]), lowercase=True)
    child = vf.build(iter(["B", "b", "b", "a", "c", "Y"]), extend=parent, max_size=8)
    assert ordinary(child) == [("z", 0), ("y", 1), ("b", 3), ("a", 1)]
    assert child.header["parent"] == {"vocabulary_id": parent.header["vocabulary_id"], "size": 6}
    assert child.header["ordering"].startswith("the parent's entries first")
    assert child.header["excluded_types"] == 1
    child.save(tmp_path)
    assert vf.verify(tmp_path)
    assert vf.explain(tmp_path, "b", "z").facts["rule"] == "parent"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"max_size": 5}, "larger max_size="),
        ({"lowercase": True}, "different scanner settings"),
        ({"reserved": ["<pad>", "<unk>", "<bos>", "<eos>", "<x>"]}, "move the IDs"),
    ],
)
def test_an_extension_that_would_break_ids_is_refused(options, reason):
    with pytest.raises(vf.ConfigError, match=reason):
        vf.build(iter(["c"]), extend=vf.build(iter(["a", "b"])), **options)
