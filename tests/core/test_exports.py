import csv
import json
import random

import polars as pl
import pyarrow.parquet as pq
import pytest
from support import CORPUS, ROOT, quietly
from tokenizers import Tokenizer

import vocabframe as vf

TEXT = "".join(path.read_text("utf-8") for path in sorted(CORPUS.iterdir()))
AWKWARD = (
    "a\r\nb\rΟΔΟΣ ΣΑΣ.Σ AΣΣ e\u0301 ﬁ² 🇳🇱👩🏽\u200d🔬 x\u200cy\u00a0\u2028\x1f〇1〇 <unk> <eos>"
)
NO_BLANKS = {"drop_kind": ["space", "newline"]}


def our_ids(vocabulary, texts, **options):
    ids = [[] for _ in texts]
    for document, token in vf.token_records(iter(texts), **options)["document", "text"].rows():
        ids[document].append(vocabulary.token_to_id.get(token, 1))
    return ids


def exported(tmp_path, vocabulary, form):
    vf.export(vocabulary, format=form, out=tmp_path / form)
    return str(tmp_path / form)


@pytest.mark.filterwarnings("ignore:the reserved string")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": True, "normalize": "nfkc"},
        {"normalize": "none", **NO_BLANKS},
        {"drop_kind": ["symbol", "number", "newline"]},
        {"drop_kind": ["word", "space"]},
        {"scanner": "whitespace", "drop_kind": ["space", "symbol"]},
        {"scanner": "chars"},
        {"pattern": r"\p{L}+|\p{N}"},
    ],
)
def test_tokenizers_gives_our_ids(tmp_path, options):
    with quietly():
        vocabulary = vf.build(iter([TEXT[:1200], AWKWARD]), **options)
    theirs = Tokenizer.from_file(exported(tmp_path, vocabulary, "huggingface"))
    theirs.encode_special_tokens = True
    draw = random.Random(0)
    texts = ["".join(draw.choices(AWKWARD, k=number % 21)) for number in range(200)]
    texts.append(TEXT + AWKWARD)
    assert [theirs.encode(text).ids for text in texts] == our_ids(vocabulary, texts, **options)


def test_a_pattern_that_the_other_engine_reads_differently_is_refused(tmp_path):
    with pytest.raises(vf.ArtifactError, match="differently"):
        exported(tmp_path, vf.build(CORPUS, pattern=r"^\p{L}+"), "huggingface")


@pytest.mark.peer
def test_transformers_gives_our_ids(tmp_path):
    from transformers import PreTrainedTokenizerFast

    vocabulary = vf.build(CORPUS, max_size=150)
    theirs = PreTrainedTokenizerFast(
        tokenizer_file=exported(tmp_path, vocabulary, "huggingface"),
        unk_token="<unk>",
        pad_token="<pad>",
        split_special_tokens=True,
    )
    assert theirs([TEXT + AWKWARD])["input_ids"] == our_ids(vocabulary, [TEXT + AWKWARD])
    assert theirs.decode(theirs("the harbour, the boats")["input_ids"]) == "the harbour, the boats"


def test_vocab_txt_loads_with_the_same_ids(tmp_path):
    from tokenizers.models import WordPiece

    vocabulary = vf.build(CORPUS, **NO_BLANKS)
    assert (
        WordPiece.read_file(exported(tmp_path, vocabulary, "vocab-txt")) == vocabulary.token_to_id
    )


@pytest.mark.peer
def test_bert_loads_vocab_txt_with_the_same_ids(tmp_path):
    from transformers import BertTokenizer

    vocabulary = vf.build(CORPUS, **NO_BLANKS)
    specials = {f"{name}_token": "<unk>" for name in ("unk", "sep", "pad", "cls", "mask")}
    theirs = BertTokenizer(exported(tmp_path, vocabulary, "vocab-txt"), **specials)
    assert theirs.get_vocab() == vocabulary.token_to_id
    ids = [vocabulary.token_to_id[word] for word in ("the", "harbour", ",", "<unk>")]
    assert theirs.encode("the harbour, xylophone", add_special_tokens=False) == ids


def test_a_format_that_cannot_hold_an_entry_refuses(cli, tmp_path):
    vf.build(iter(["a b\nc\u2028"])).save("output")
    result = cli("export", "output", "--format", "vocab-txt", "--out", "vocab.txt")
    assert result.status == 1
    assert r'"\n" (ID 4), "\s" (ID 5), "\u{2028}" (ID 9)' in result.err
    assert "--drop-kind space --drop-kind newline" in result.err
    assert not (tmp_path / "vocab.txt").exists()


def test_no_csv_cell_is_a_formula(tmp_path):
    texts = ["\t=1", "'a", "+1", "-1", "=1+1", "@x", 'a,"b', "a;=1"]
    records = pl.DataFrame({"text": texts, "kind": "=kind"})
    with open(exported(tmp_path, vf.build(records=records), "csv"), encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))[4:]
    shown = ["\\t=1", "''a", "'+1", "'-1", "'=1+1", "'@x", 'a,"b', "a\\u{3B}=1"]
    assert [(int(row["id"]), row["text"]) for row in rows] == list(enumerate(shown, 4))
    assert rows[0]["kind"] == "'=kind"


@pytest.mark.peer
@pytest.mark.parametrize("name", ["vocabulary", "counts", "manifest"])
def test_parquet_opens_alike_everywhere(name):
    import duckdb
    import pandas as pd

    path = ROOT / f"output/{name}.parquet"
    rows = pl.read_parquet(path).to_dicts()
    assert pq.read_table(path).to_pylist() == rows
    assert json.loads(pd.read_parquet(path).to_json(orient="records")) == rows
    assert duckdb.read_parquet(str(path)).fetchall() == [tuple(row.values()) for row in rows]


def test_parquet_schemas_are_as_documented():
    manual = (ROOT / "docs/formats.md").read_text("utf-8")
    for path in (ROOT / "output").glob("*.parquet"):
        for field in pq.read_schema(path):
            assert f"| `{field.name}` | {str(field.type).replace('element: ', '')} |" in manual
