import importlib.util

import pytest
from tokenizers import Tokenizer
from trimming.tiny import folder_of, tokens, trained

import vocabframe as vf
from vocabframe.errors import ConfigError

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("jinja2"), reason="needs the extra trim"
)

TEMPLATE = """\
{% for message in messages %}
{% if message.role == 'developer' %}{{ raise_exception('no such role') }}{% endif %}
{% generation %}{{ ' ' + message.role }}{% endgeneration %}
{% for call in message.tool_calls %}{{ ' walk' + 'ing' }}{{ call | tojson }}{% endfor %}
{{ eos_token }}
{% endfor %}
{% if style == 'wet' %} raining{% endif %}"""


@pytest.mark.parametrize("place", ["settings", "named", "file"])
def test_prompts_keep_their_tokens(tmp_path, place):
    stored = {"settings": TEMPLATE, "named": [{"name": "tool_use", "template": TEMPLATE}]}
    settings = {"eos_token": {"content": "</s>"}, "chat_template": stored.get(place)}
    folder = folder_of(tmp_path / "old", tokenizer_config=settings)
    if place == "file":
        (folder / "chat_template.jinja").write_text(TEMPLATE)
    result = vf.trim(folder, keep_token="a")
    result.save(tmp_path / "new")

    old = Tokenizer.from_str(trained("byte_level"))
    new = Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    prompt = " system</s> user</s> assistant walking</s> tool</s> raining"
    assert tokens(new, prompt) == tokens(old, prompt)
    assert result.selection.provenance[old.token_to_id("Ġtool")] == {"chat_template"}
    assert (tmp_path / "new/chat_template.jinja").exists() == (place == "file")
    assert "Ġtool" not in vf.trim(folder, keep_token="a", chat_template=False).token_to_id


@pytest.mark.parametrize(
    "template", ["{% if %}", "{{ raise_exception('never') }}", "{{ messages.append(1) }}"]
)
def test_a_template_that_cannot_be_rendered_is_refused(tmp_path, template):
    folder = folder_of(tmp_path / "old", tokenizer_config={"chat_template": template})
    with pytest.raises(ConfigError, match="chat_template=False"):
        vf.trim(folder, keep_token="a")
