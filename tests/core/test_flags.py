"""An error names a flag in the command, and its keyword in Python."""

import re

import pytest
from support import ROOT

import vocabframe as vf
from vocabframe.flags import for_caller


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("Choose another --out, or pass --force.", "Choose another `out`, or pass force=True."),
        ("Pass --memory-limit 900MB or more.", 'Pass memory_limit="900MB" or more.'),
        ("Pass --max-size 5 or more.", "Pass max_size=5 or more."),
        ("--no-model does without.", "model=False does without."),
        ("Give --by or --by-source.", "Give `by` or by_source=True."),
        ("--drop-kind space --drop-kind newline.", 'drop_kind=["space", "newline"].'),
        ("--text-field names their column", "`text_field` names their column"),
        ('a/--out and "--force" and --out.txt', 'a/--out and "--force" and --out.txt'),
    ],
)
def test_a_flag_becomes_its_keyword(written, told):
    assert for_caller(written) == told


def test_one_error_in_both_places(cli, tmp_path):
    (tmp_path / "old.txt").write_bytes(b"caf\xe9")
    assert "as in --encoding cp1252, or pass --on-error skip." in cli("build", "old.txt").err
    with pytest.raises(vf.CorpusError, match='as in encoding="cp1252", or pass on_error="skip"'):
        vf.build(tmp_path / "old.txt")


def test_every_flag_in_the_library_has_a_keyword():
    source = ROOT / "src/vocabframe"
    code = [path.read_text("utf-8") for path in source.rglob("*.py") if "cli" not in path.parts]
    flags = set(re.findall(r"""(?<=[\s"(])--[a-z][a-z-]+[a-z]""", "\n".join(code)))
    never_raised = {"--head", "--long", "--tag", "--help", "--json", "--threads", "--no"}
    assert len(flags) > 50
    assert {flag for flag in flags if for_caller(flag) == flag} <= never_raised
