"""What is read as asked, but perhaps not as meant."""

import pytest
from support import write

import vocabframe as vf


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("a.txt", "text_field", "body"),
        ("a.txt", "header", 1),
        ("a.txt", "delimiter", ";"),
        ("a.jsonl", "quoting", "none"),
    ],
)
def test_an_option_that_no_source_uses(tmp_path, file, name, value):
    write(tmp_path, {file: '"a"'})
    with pytest.warns(vf.VocabframeWarning) as told:
        vf.count(tmp_path, **{name: value})
    assert [each.message.options for each in told] == [(name, "format")]
    vf.count(write(tmp_path, {"b.csv": "body;text\na;b\n"}), **{name: value})  # now it is used


def test_an_option_is_unused_only_if_no_part_of_a_mix_uses_it(tmp_path):
    write(tmp_path, {"a.txt": "a", "b.txt": "b", "c.jsonl": '{"body": "c"}'})
    a, b, c = sorted(tmp_path.iterdir())
    assert "c" in vf.build([a, c], weights=[1, 2], text_field="body")
    with pytest.warns(vf.VocabframeWarning, match="text_field= is not used") as told:
        vf.build([a, b], weights=[1, 2], text_field="body")
    assert len(told) == 1
