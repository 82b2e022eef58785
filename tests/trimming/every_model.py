"""Builds a tiny random model of a type from its config's defaults, then trims and grows it."""

import dataclasses
import inspect
import re
from itertools import count

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers.models.auto import modeling_auto as auto

import vocabframe as vf

SIZE, ROWS = 331, 337  # primes, so that no layer has these sizes by chance
PAD, BOS, EOS = 1, SIZE - 3, SIZE - 1
TEXT = [BOS, 300, 17, 18, PAD, 250, 5, 17, 120, 44, 201, 202, 9, 77, 310, EOS]
OUTCOMES = ("passed", "refused", "not made", "not run")
TERMS = [f"term{number}" for number in range(10)]
HEADS = ("IMAGE_TEXT_TO_TEXT", "SEQ_TO_SEQ_CAUSAL_LM", "MASKED_LM", "CAUSAL_LM")
SMALL = {
    r"(.*_)?(kv|key_value)_heads|(.*_)?(n|num)_(.*_)?heads?|(.*_)?attention_heads": 2,
    r"(.*_)?(head_dim|head_size|kv_channels)|d_(kv|head)|.*_rank|.*state_size|.*d_state": 16,
    r"rotary_dim|.*chunk_size": 8,
    r"(mamba_)?expand|num_kv_shared_layers": 1,
    r"(num_|n_)?experts_per_tok(en)?|moe_(top_?)?k|top_k_experts|(.*_)?n_groups?|topk_group": 1,
    r"(moe_)?(num|n)_(.*_)?experts": 2,
    r"(.*_)?(hidden|embed|embedding|emb|model|projection|output|proj)_(size|dims?)|d_model|n_embd"
    r"|dim|d_embed|hidden_size_.*|.*lru_width|mamba_d_ssm": 32,
    r".*(intermediate|ffn|mlp|ff|feed_forward)_(size|dim).*|d_ff|dff|d_inner|n_inner": 48,
    r"max_position_embeddings|n_positions|max_seq_len|.*context_length": 128,
}
DEPTH = re.compile(r"(.*_)?(num|n)_(hidden_|encoder_|decoder_)?layers?|(en|de)coder_layers|depth")
# Layers, and a factor for the widths. Some types need a layer of each sort, or wider heads.
SCALES = (2, 1), (2, 8), (6, 1), (2, 4)
# What some types need beyond that, or have only if they are asked.
OPTIONS = {
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "nemotron": {"num_key_value_heads": 2},
    "qwen4_moe_text": {"ple_layer_ids": [1], "ngram_vocab_size_base": 101},
}


def model_class(kind):
    for table in (*(f"MODEL_FOR_{head}_MAPPING_NAMES" for head in HEADS), "MODEL_MAPPING_NAMES"):
        if name := getattr(auto, table).get(kind):
            return getattr(transformers, name if isinstance(name, str) else name[0], None)
    return None


def shrunk(config, scale, spare_ids, entries=None):
    """The keywords of a config like this one, but small, and for our vocabulary."""
    entries = entries or vars(config.get_text_config()).get("vocab_size") or 10**9
    values, (layers, width) = {}, scale
    for field in dataclasses.fields(config):
        key, value = field.name, vars(config).get(field.name)
        small = next((size for pattern, size in SMALL.items() if re.fullmatch(pattern, key)), None)
        small = small and (small * width if small >= 16 else small)
        if isinstance(value, transformers.PreTrainedConfig):
            values[key] = shrunk(value, scale, spare_ids, entries)
            values[key]["model_type"] = value.model_type
        elif key == "unpadded_vocab_size":
            values[key] = SIZE
        elif role := re.fullmatch(r"(pad|bos|eos)_(token_id|index)", key):
            values[key] = {"pad": PAD, "bos": BOS, "eos": EOS}[role[1]]
        elif value is None and small and re.search("head_dim|experts", key):
            values[key] = small
        elif type(value) is not int or isinstance(field.default, str):
            continue
        elif "vocab_size" in key and (value > 64 or value == entries):
            is_near = 0.9 < value / entries < 1
            values[key] = ROWS if value == entries else SIZE - 5 if is_near else 64
        elif re.search(r"_(id|index|offset)$", key) and value > 64:
            values[key] = next(spare_ids)
        elif DEPTH.fullmatch(key) and field.default is not None:
            values[key] = min(value, layers)
        elif field.default is not None or "head" in key:
            values[key] = min(value, small or value)
    return values


def outputs(model, ids):
    """Every tensor of floats for a text. Of a model that needs sound or images, its text part's."""
    ids, names = torch.tensor([ids]), inspect.signature(model.forward).parameters
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    decoder = {"decoder_input_ids": ids} if "decoder_input_ids" in names else {}
    try:
        found = model(**inputs, **decoder, output_hidden_states=True, use_cache=False)
    except (AttributeError, TypeError, ValueError):
        if hasattr(model, "get_text_features"):
            found = model.get_text_features(**inputs)
        else:
            found = dict(model.get_decoder()(**inputs, use_cache=False))
            if "last_hidden_state" in found and (head := model.get_output_embeddings()):
                found["logits"] = head(found["last_hidden_state"])
    last = {name: v[-1] if isinstance(v, tuple) and v else v for name, v in found.items()}
    tensors = {n: v for n, v in last.items() if torch.is_tensor(v) and v.is_floating_point()}
    assert tensors and all(tensor.isfinite().all() for tensor in tensors.values())
    return tensors


def tiny_model(kind):
    """The model and its outputs for `TEXT`. Each is None if transformers fails at it."""
    model = None
    for scale in SCALES:
        try:
            config = transformers.CONFIG_MAPPING[kind]
            config = config(**shrunk(config(), scale, count(SIZE - 4, -1)) | OPTIONS.get(kind, {}))
            with torch.device("meta"):
                assert model_class(kind)(config).num_parameters() < 10**7
            model = model_class(kind)(config).eval()
            for parameter in model.parameters():  # biases and gates start at zero
                if parameter.is_floating_point():
                    parameter += 0.05 * torch.randn_like(parameter)
            return model, outputs(model, TEXT)
        except Exception:  # a config that is shrunk blindly fails in many ways
            if model is not None and "input_ids" not in inspect.signature(model.forward).parameters:
                break
    return model, None


def save(model, folder):
    vocab = {f"w{id}": id for id in range(SIZE)}
    tokenizer = Tokenizer(models.WordLevel(vocab, unk_token=f"w{SIZE - 2}"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def assert_same(after, before, old_ids):
    """Logits are compared for each token that stayed, and must cover every new one."""
    for name, expected in before.items():
        found = after[name]
        if expected.shape[-1] in (SIZE, ROWS):
            assert found.shape[-1] >= len(old_ids), f"{name} has no place for the new tokens"
            kept = [old for old in old_ids if old is not None]
            found, expected = found[..., : len(kept)], expected[..., kept]
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4, msg=f"{name} differs")


@torch.no_grad()
def outcome(kind, folder):
    """One of `OUTCOMES`, or else what went wrong."""
    torch.manual_seed(0)
    model, before = tiny_model(kind)
    if model is None:
        return "not made"
    save(model, folder / "old")
    is_refused = False
    for change, options in [(vf.trim, {"keep_id": TEXT}), (vf.grow, {"add_token": TERMS})]:
        out = folder / change.__name__
        try:
            old_ids = change(folder / "old", out=out, **options).frame["old_id"].to_list()
        except vf.ConfigError:
            is_refused = True
            continue
        if before is None:
            return "not run"
        if problem(type(model), out, before, old_ids):
            try:  # some tensors are not saved, and are made anew on loading
                before = outputs(type(model).from_pretrained(folder / "old").eval(), TEXT)
            except Exception:
                return "not run"
            if problem(type(model), folder / "old", before, range(SIZE)):
                return "not run"  # transformers does not load what it saved
            if wrong := problem(type(model), out, before, old_ids):
                return f"{change.__name__}: {wrong}"
    return "refused" if is_refused else "passed"


def problem(kind, folder, before, old_ids):
    try:
        model, ids = kind.from_pretrained(folder).eval(), [old_ids.index(id) for id in TEXT]
        assert_same(outputs(model, ids), before, old_ids)
        if old_ids[-1] is None:
            outputs(model, [len(old_ids) - 1, *ids[1:]])
    except Exception as error:
        return repr(error)
    return None
