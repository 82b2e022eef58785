import hashlib

import pytest
from support import CORPUS, write

import vocabframe as vf


@pytest.mark.parametrize(
    ("toml", "reason"),
    [
        ('reserved = ["<pad>", "<unk>", "<bos>", "<eos>", "<unk>"]', "'<unk>' is repeated"),
        ('reserved = ["<unk>", "<pad>", "<bos>", "<eos>"]', "in that order"),
        ("max_size = 3", "too small for the 4 reserved"),
        ("max_sise = 10", "unknown key 'max_sise'. Did you mean max_size?"),
        ('max_size = "many"', "whole number"),
        ("min_count = true", "whole number"),
        ("coverage = 95", "up to 1"),
        ("coverage = nan", "up to 1"),
        ('lowercase = "yes"', "true or false"),
        ('drop_kind = ["spaces"]', "Choose from"),
        ('scanner = "chars"\npattern = "a"', "one of the two"),
        ('encoding = "rot13"', "unknown"),
        ("format_version = 3", "Upgrade"),
        ("max_size = ", "not TOML"),
    ],
)
def test_refusals(cli, tmp_path, toml, reason):
    write(tmp_path, {"c.toml": toml})
    result = cli("build", CORPUS, "--config", "c.toml")
    assert (result.status, reason in result.err) == (1, True), result.err
    assert not (tmp_path / "output").exists()


def test_flags_override_the_file(cli, tmp_path):
    write(
        tmp_path, {"c.toml": '\ufeffmax_size = 9\r\nmin_count = 2\nlowercase = true\npattern = "a"'}
    )
    flags = ("--max-size", 7, "--no-lowercase", "--scanner", "chars", "--reserved", "<x>")
    config = cli("build", CORPUS, "--config", "c.toml", *flags, "--json").json["config"]
    assert (config["max_size"], config["min_count"], config["lowercase"]) == (7, 2, False)
    assert (config["scanner"], config["reserved"][4:]) == ("chars", ["<x>"])


def test_an_unknown_keyword_is_refused():
    with pytest.raises(vf.ConfigError, match="Did you mean min_count"):
        vf.build(CORPUS, mincount=2)


def test_config_id_follows_what_can_change_the_entries(tmp_path):
    def config_id(**options):
        return vf.build(CORPUS, **options).header["config_id"]

    assert config_id() == config_id(min_count=1, memory_limit="1GB", work_dir=tmp_path)
    assert config_id(drop_kind=["space", "word"]) == config_id(drop_kind=["word", "space"])
    others = [{}, {"max_size": 9}, {"lowercase": True}, {"coverage": 0.5}, {"normalize": "none"}]
    assert len({config_id(**options) for options in others}) == len(others)


def test_vocabulary_id_is_over_the_length_prefixed_texts():
    texts = [text.encode() for text in ("<pad>", "<unk>", "<bos>", "<eos>", "é")]
    by_hand = hashlib.sha256(b"".join(len(t).to_bytes(8, "little") + t for t in texts))
    assert vf.build(iter(["é"])).header["vocabulary_id"] == by_hand.hexdigest()
