"""`retrain` on each family, and the two stock pipelines."""

import json
import pickle
import re
import warnings
from collections import Counter

import pytest
from support import CORPUS, FIXTURES, contents, run, words, write
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, trainers
from tokenizers import pre_tokenizers as split
from trimming.tiny import KINDS, documents, folder_of, trained

import vocabframe as vf
from vocabframe.counts.counting import count_corpus
from vocabframe.tokenizer.pretokens import WORDS
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import WordTally

pytestmark = pytest.mark.filterwarnings("ignore:the corpus supplies only")

LINES = [f"{line} </s> x" for line in words(1, 3000).splitlines()]
ODD = ["", " a", "a  b \n\n\tc ", "It's ('so') <0x41> ##a", "Żółć 山\0🙂 ' ’n\r\n", "12345 हिन्दी"]


def tokenizer_in(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def edited(path, kind, **stages):
    document = json.loads(trained(kind)) | stages
    return write(path, {"tokenizer.json": json.dumps(document)})


@pytest.mark.parametrize("kind", KINDS)
def test_each_family_keeps_its_pipeline_and_counts_what_tokenizers_gives(kind, tmp_path):
    original, out = folder_of(tmp_path / "old", kind), tmp_path / "new"
    made = vf.retrain(original, iter(LINES), max_size=420, min_count=1, out=out)
    old, new = (json.loads((each / "tokenizer.json").read_bytes()) for each in (original, out))
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        assert new[stage] == old[stage]
    tokenizer = tokenizer_in(out)
    assert len(made) == tokenizer.get_vocab_size() == 420
    assert tokenizer.id_to_token(tokenizer.encode("a").ids[-1]) == "</s>"
    was = {token["content"]: token["id"] for token in old["added_tokens"]}
    assert {text: tokenizer.token_to_id(text) for text in was} == was
    found = tokenizer.encode_batch(LINES, add_special_tokens=False)
    used = Counter(id for each in found for id in each.ids)
    assert {id: n for id, n in made.frame.select("id", "count").rows() if n} == used
    assert vf.verify(out, iter(LINES)).problems == ()
    assert "abc" in vf.explain(out, "abc").text
    assert all(vf.explain(out, id=id).text for id in (0, 100, 300, 419))
    fewer, all_ = vf.sizes(out, at=[350, 420])["tokens"]
    smaller = vf.retrain(original, counts=out / "counts.parquet", max_size=350, min_count=1)
    assert (fewer, all_) == (smaller.header["total_tokens"], used.total())


@pytest.mark.parametrize("kind", KINDS)
def test_too_small_a_size_names_the_least(kind, tmp_path, cli):
    original, corpus = folder_of(tmp_path / "old", kind), write(tmp_path / "c", {"a": "ab ba é"})
    result = cli("retrain", original, corpus, "--max-size", 2)
    least = int(result.err.split("--max-size ")[1].split()[0])
    assert (result.status, (tmp_path / "output").exists()) == (1, False)
    assert cli("retrain", original, corpus, "--max-size", least - 1).status == 1
    result = cli("retrain", original, corpus, "--max-size", least)
    assert "No weights are written" in result.out and len(vf.load("output")) == least


def test_byte_level_merges_are_those_of_the_trainer(tmp_path):
    peer = Tokenizer.from_str(trained("byte_level"))
    peer.model, lines = models.BPE(), words(2, 3000).splitlines()
    alphabet = split.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=497, initial_alphabet=alphabet, show_progress=False)
    peer.train_from_iterator(lines, trainer)
    vf.retrain(folder_of(tmp_path / "old"), iter(lines), max_size=500, out=tmp_path / "new")
    ours, theirs = (json.loads(t.to_str())["model"] for t in (tokenizer_in(tmp_path / "new"), peer))
    assert ours["merges"] == theirs["merges"]


def test_wordpiece_drops_the_steps_that_no_word_uses():
    # "abcde" takes four merges and "xy" a fifth, and there is room for four.
    made = vf.wordpiece(iter(["abcde"] * 9 + ["xy"] * 2), max_size=5 + 14 + 4)
    assert {"abcde", "xy"} <= set(made.token_to_id) and made.header["total_tokens"] == 11


def test_a_word_that_looks_like_a_marked_piece_is_not_learned_as_one(tmp_path):
    texts = ["#### ### #a ##"] * 5
    vf.retrain(folder_of(tmp_path / "old", "prefix"), iter(texts), out=tmp_path / "new")
    first, *rest = tokenizer_in(tmp_path / "new").encode("####", add_special_tokens=False).tokens
    assert first + "".join(piece[2:] for piece in rest) == "####" and first == "#"


@pytest.mark.parametrize("size", [60, 300])
def test_sentinels_stay_last_and_configs_are_renumbered(tmp_path, size):
    tokenizer = Tokenizer.from_str(trained("unigram"))
    tokenizer.add_special_tokens(["<extra_id_1>", "<extra_id_0>"])
    config = {"vocab_size": 256, "eos_token_id": tokenizer.token_to_id("</s>")}
    files = {"tokenizer.json": tokenizer.to_str(), "config.json": json.dumps(config)}
    old = write(tmp_path / "old", files | {"model.safetensors": "x"})
    made = vf.retrain(old, iter(LINES), max_size=size, max_length=77, out=tmp_path / "new")
    assert made.frame["text"][-3:].to_list() == ["</s>", "<extra_id_1>", "<extra_id_0>"]
    new = contents(tmp_path / "new")
    assert json.loads(new["config.json"]) == {"vocab_size": size, "eos_token_id": size - 3}
    assert json.loads(new["tokenizer_config.json"])["model_max_length"] == 77
    assert "model.safetensors" not in new
    with pytest.raises(vf.ArtifactError, match="one of the inputs"):
        vf.retrain(old, iter(LINES), out=old, force=True)


UNSPLIT = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
CTC = {"type": "CTC", "pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": True}


@pytest.mark.parametrize(
    ("kind", "stages", "named"),
    [
        ("byte_level", {"pre_tokenizer": UNSPLIT}, "pre_tokenizer ByteLevel"),
        ("wordpiece", {"pre_tokenizer": None}, "pre_tokenizer null"),
        ("wordlevel", {"decoder": CTC}, "decoder CTC"),
    ],
)
def test_a_pipeline_is_refused_by_its_step(tmp_path, kind, stages, named):
    with pytest.raises(vf.ConfigError, match=named):
        vf.retrain(edited(tmp_path, kind, **stages), CORPUS)


def qwen():
    rule = split.Split(Regex(Split(split="gpt4").pattern), "isolated")
    return normalizers.NFC(), split.Sequence([rule, split.ByteLevel(False, use_regex=False)])


def stock():
    marking = split.Metaspace(prepend_scheme="never", split=False)
    return None, split.Sequence([split.Split(Regex(WORDS), "isolated"), marking])


PIPELINES = {
    "gpt2": lambda: (None, split.ByteLevel(False)),
    "spaced": lambda: (None, split.ByteLevel(True)),
    "qwen": qwen,
    "uncased": lambda: (normalizers.BertNormalizer(), split.BertPreTokenizer()),
    "cased": lambda: (normalizers.BertNormalizer(lowercase=False), split.BertPreTokenizer()),
    "t5": lambda: (
        normalizers.NFKC(),
        split.Sequence([split.WhitespaceSplit(), split.Metaspace()]),
    ),
    "marked": lambda: (None, split.Sequence([split.WhitespaceSplit(), split.Metaspace()])),
    "stock": stock,
}


@pytest.mark.parametrize("name", PIPELINES)
def test_words_are_those_of_the_pipeline(name):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer, tokenizer.pre_tokenizer = PIPELINES[name]()
    spec = TokenizerSpec.from_json(tokenizer.to_str())
    texts = documents(
        300, 3, [*ODD, "The", "don't", "e\u0301", "a_b", "?!", "x1", "▁", "\U0001e4d0"]
    )
    found = (tokenizer.pre_tokenizer.pre_tokenize_str(spec.normalize(text)) for text in texts)
    tally = pickle.loads(pickle.dumps(WordTally.of(spec, True)))
    counts = count_corpus(iter(texts), tally).frame.select("text", "count")
    assert dict(counts.rows()) == Counter(word for each in found for word, _ in each)


@pytest.mark.parametrize("rstrip", [False, True])
@pytest.mark.parametrize("scheme", ["prepend", "always", "first", "never"])
def test_a_pipeline_that_does_not_split_has_each_of_its_spaces_counted(scheme, rstrip):
    tokenizer = Tokenizer.from_str(trained("fallback"))
    if scheme != "prepend":
        tokenizer.normalizer = None
        tokenizer.pre_tokenizer = split.Metaspace(prepend_scheme=scheme, split=False)
    tokenizer.add_special_tokens([AddedToken("<|e|>", rstrip=rstrip, normalized=False)])
    texts = [*documents(300, 3, ["a", "bc", "<|e|>", "</s>", " ", "", "\n"]), "", " ", "<|e|>"]
    tally = WordTally.of(TokenizerSpec.from_json(tokenizer.to_str()), True, 2)
    counts = count_corpus(iter(texts), tally).frame.select("text", "count").rows()
    tokens = [
        token
        for each in tokenizer.encode_batch(texts, add_special_tokens=False)
        for token in each.ids
    ]
    expected = sum(tokenizer.id_to_token(id).count("▁") for id in tokens)
    assert sum(word.count("▁") * count for word, count in counts) == expected


def test_unigram_gives_any_text_back_and_needs_no_pre_tokenizer(tmp_path):
    made = vf.unigram(iter(LINES + ODD * 9), max_size=500, out=tmp_path)
    tokenizer, bare = tokenizer_in(tmp_path), tokenizer_in(tmp_path)
    bare.pre_tokenizer = split.Metaspace(prepend_scheme="never", split=False)
    assert made.frame["text"][:5].to_list() == ["<unk>", "<bos>", "<eos>", "<pad>", "<0x00>"]
    for text in [*ODD, "unseen Ω", *LINES[:20]]:
        ids = tokenizer.encode(text).ids
        assert tokenizer.decode(ids) == text and vf.encode(made, text) == ids
        assert "<0x" in text or bare.encode(text).ids == ids  # as SentencePiece would cut it
    word = vf.explain(made, "abcab").facts
    scores = dict(made.frame.select("text", "score").rows())
    assert word["cuttings"][0]["score"] == sum(scores[p["text"]] for p in word["pieces"])


def test_unigram_learns_from_pretokens_as_from_their_corpus():
    counts = vf.count(CORPUS, split="qwen35")
    made = vf.unigram(CORPUS, split="qwen35", max_size=400)
    assert vf.unigram(counts=counts, max_size=400) == made and "▁the" in made
    with pytest.raises(vf.ConfigError, match="not of this pipeline's words"):
        vf.wordpiece(counts=counts)


@pytest.mark.parametrize("learn", [vf.unigram, vf.wordpiece])
def test_markers_mixes_and_sampling(learn, tmp_path):
    write(tmp_path, {"a.txt": "ab " * 30, "b.txt": "cd " * 10})
    parts, out = [tmp_path / "a.txt", tmp_path / "b.txt"], tmp_path / "out"
    made = learn(parts, shares="0.5,0.5", bos_token="<s>", eos_token="<e>", max_length=9, out=out)
    assert made.header["config"]["weights"] == [1, 3] and vf.verify(out, parts)
    assert tokenizer_in(out).encode("ab").tokens[0] == "<s>" and "<e>" in made
    assert json.loads(contents(out)["tokenizer_config.json"])["model_max_length"] == 9
    made = learn(parts, bos_token="none", learn_from=3, out=out)
    assert tokenizer_in(out).encode("ab").tokens[0] in ("ab", "a")
    assert made.header["left_out"]["types"] and not {"cd", "▁cd"} & set(made.token_to_id)
    assert made.header["unknown_tokens"] == 0


def test_wordpiece_writes_vocab_txt_and_counts_unknown_words(tmp_path):
    made = vf.wordpiece(
        iter(["Él él " + "a" * 101]), lowercase=True, strip_accents=True, out=tmp_path
    )
    texts = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "e", "l", "##a", "##e", "##l", "el"]
    assert (tmp_path / "vocab.txt").read_text().splitlines() == texts
    assert made.header["unknown_tokens"] == 1


@pytest.mark.parametrize("learn", [vf.unigram, vf.wordpiece])
def test_an_empty_corpus_gives_the_markers_and_a_notice(learn, tmp_path):
    with pytest.warns(vf.VocabframeWarning, match="supplies only"):
        assert learn(iter([""]), out=tmp_path).header["total_tokens"] == 0
    assert vf.verify(tmp_path)


@pytest.mark.parametrize("command", ["unigram", "wordpiece"])
def test_threads_spilling_and_resuming_change_no_byte(command, tmp_path, cli):
    corpus = write(tmp_path / "c", {f"{n}.txt": words(n, 4000) for n in range(3)})
    job = command, corpus, "--max-size", 600, "--work-dir", tmp_path / "work", "--out"
    assert run(*job, tmp_path / "one", "--threads", 1).returncode == 0
    assert cli(*job, "again", "--json").json["reused_shards"]
    assert cli(*job[:4], "--memory-limit", "50kB", "--out", "spilled").status == 0
    assert (
        contents(tmp_path / "one") == contents(tmp_path / "again") == contents(tmp_path / "spilled")
    )


@pytest.mark.parametrize("name", ["retrain", "unigram", "wordpiece"])
def test_format_1_results_open(name):
    assert vf.verify(FIXTURES / "formats/v1" / name, CORPUS / "harbour.txt").problems == ()


@pytest.mark.cluster
def test_ray_gives_the_same_entries(tmp_path):
    original = folder_of(tmp_path, "fallback")
    assert vf.retrain(original, CORPUS, ray="local") == vf.retrain(original, CORPUS)


@pytest.mark.parametrize("command", [["wordpiece"], ["unigram", "--learn-from", "10MB"]])
def test_a_memory_limit_is_refused_before_the_corpus_is_read(cli, tmp_path, command):
    write(tmp_path, {"a.txt": b"\xff" + b"word " * 2_400_000})
    said = cli(command[0], "a.txt", *command[1:], "--memory-limit", "400MB").err
    (limit,) = re.findall(r"up to 10.0 MB .* Pass --memory-limit (\d+MB)", said)
    assert "UTF" in cli(command[0], "a.txt", *command[1:], "--memory-limit", limit).err


@pytest.mark.parametrize("learn", [vf.bpe, vf.unigram, vf.wordpiece])
def test_none_is_no_limit_on_the_size(learn):
    with warnings.catch_warnings(action="error"):
        made = learn(iter(LINES), max_size=None)
    assert made.frame.equals(learn(iter(LINES), max_size=10**6).frame)
