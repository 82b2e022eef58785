"""Checkpoints as they are published, and as the hub's cache holds them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import write
from tokenizers import Tokenizer, models
from trimming.test_model import EMBEDDING, OLD, SIZE, model, read, trim
from trimming.tiny import folder_of, read_tensors, tensor, tokens, write_tensors

import vocabframe as vf


def published(tmp_path, config):
    folder = folder_of(tmp_path / "old", config=config)
    write_tensors(folder / "model.safetensors", EMBEDDING)
    return folder


@pytest.mark.parametrize("kind", ["gemma3", "one of next year"])
def test_a_size_that_was_left_to_a_default_is_written(tmp_path, kind):
    out, kept = trim(published(tmp_path, {"model_type": kind, "text_config": {"head_dim": 4}}))
    assert read(out / "config.json")["text_config"] == {"head_dim": 4, "vocab_size": len(kept)}


def test_an_id_that_was_left_to_a_default_is_kept_and_written_if_it_moves(tmp_path):
    vocab = {f"w{number}": number for number in range(49408)}
    tokenizer = {"model": {"type": "WordLevel", "vocab": vocab, "unk_token": "w0"}}
    config = {"model_type": "clip", "text_config": {}}
    write(tmp_path, {"tokenizer.json": json.dumps(tokenizer), "config.json": json.dumps(config)})
    result = vf.trim(tmp_path, out=tmp_path / "new")
    assert result.frame["old_id"].to_list() == [0, 1, 49406, 49407]
    written = read(tmp_path / "new/config.json")["text_config"]
    assert written == {"vocab_size": 4, "bos_token_id": 2, "eos_token_id": 3}


def test_a_part_that_is_left_out_altogether_is_refused(tmp_path):
    with pytest.raises(vf.ConfigError, match="has no text_config"):
        trim(published(tmp_path, {"model_type": "clip"}))


def test_code_that_transformers_ignores_is_left_out(tmp_path):
    config = {"model_type": "phi3", "auto_map": {"AutoModel": "modeling_phi3.Phi3Model"}}
    with pytest.warns(vf.VocabframeWarning, match="auto_map is left out"):
        out, kept = trim(model(tmp_path, config=config | {"eos_token_id": OLD["</s>"]}))
    assert "auto_map" not in read(out / "config.json") and len(kept) < SIZE


@pytest.mark.parametrize("unk_id", [0, 3])
@pytest.mark.parametrize("is_added", [False, True])
def test_a_unigram_that_lists_unk_twice(tmp_path, unk_id, is_added):
    pieces = [("<unk>", 0), ("a", -1), ("b", -2), ("<unk>", 0), ("a", -3), ("c", -1)]
    old = Tokenizer(models.Unigram(pieces, unk_id))
    old.add_special_tokens(["<unk>"] * is_added)
    folder, table = write(tmp_path, {"tokenizer.json": old.to_str()}), tensor("F32", 6, 2)
    write_tensors(folder / "model.safetensors", {"wte.weight": table})
    result = vf.trim(folder, iter(["a?c<unk>"]), alphabet=False, out=tmp_path / "new")
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert tokens(new, "a?c<unk>") == ["a", "<unk>", "c", "<unk>"] and "b" not in result
    rows = read_tensors(tmp_path / "new/model.safetensors")["wte.weight"]
    assert (rows[new.encode("a?c").ids] == table[1][old.encode("a?c").ids]).all()
    assert vf.verify(tmp_path / "new", iter(["a?c<unk>"])).problems == ()


class Unavailable(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(503)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def failing_hub():
    with HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


COMMIT = "a" * 40


@pytest.fixture(params=[False, True], ids=["503", "offline"])
def snapshot(request, tmp_path, failing_hub, monkeypatch):
    """The folder of our/tiny in a cache whose hub does not answer."""
    pytest.importorskip("huggingface_hub.hf_api")  # first, or its client would keep our endpoint
    from huggingface_hub import constants

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "ENDPOINT", failing_hub)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", request.param)
    cached = write(tmp_path / "hub/models--our--tiny", {"refs/main": COMMIT}) / "snapshots"
    cached.mkdir()
    return model(tmp_path).rename(cached / COMMIT)


def test_without_the_hub_cached_weights_serve_and_missing_ones_fail(cli, snapshot, monkeypatch):
    words = ("trim", "our/tiny", "--keep-text", "a", "--out")
    assert cli(*words, "a").status == 0 and Path("a/model.safetensors").exists()
    (snapshot / "model.safetensors").unlink()
    # After a 503 the client would try for 23 s.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    failed = cli(*words, "b")
    assert failed.status == 1 and "--no-model" in failed.err
    assert not Path("b").exists()


def test_a_cache_without_the_licence_serves(cli, snapshot):
    names = ["LICENSE", *(path.name for path in snapshot.iterdir())]
    files = {name: {"size": 1, "blob_id": "0"} for name in names}
    tree = json.dumps({"format_version": 1, "files": files})
    write(snapshot.parent.parent, {f"trees/{COMMIT}.json": tree})
    assert vf.encode("our/tiny", " rain") == [OLD["Ġrain"], OLD["</s>"]]
    result = cli("trim", "our/tiny", "--keep-text", "a", "--out", "a")
    assert result.status == 0 and "LICENSE" in result.err and Path("a/model.safetensors").exists()
    (snapshot / "config.json").unlink()  # which may name the EOS
    with pytest.raises(vf.ConfigError, match=r"config\.json"):
        vf.encode("our/tiny", "a")


def test_a_mistyped_folder_is_first_said_not_to_exist(snapshot):
    with pytest.raises(vf.ConfigError, match=r"^models/mine: no such file or folder"):
        vf.encode("models/mine", "a")
