"""llama.cpp as a user runs it, and a model's GGUF as its converter writes it, with gguf alone."""

import json
import subprocess

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def llama_ids(model, text, bos=False):
    words = ["llama-tokenize", "-m", model, "--stdin", "--ids", "--no-escape", "--log-disable"]
    words += [] if bos else ["--no-bos"]
    done = subprocess.run(words, input=text.encode(), capture_output=True, check=True)
    return json.loads(done.stdout)


def llama_text(model, text):
    """What llama.cpp prints for the tokens of a text of one line."""
    words = ["llama-tokenize", "-m", model, "-p", text, "--no-bos", "--log-disable"]
    lines = subprocess.check_output(words, text=True).splitlines()
    return "".join(line.partition(" -> ")[2][1:-1] for line in lines)


def convert(folder, out, pre="smollm"):
    """Of a Llama with a byte-level BPE, in 16 bits."""
    import gguf
    import numpy as np

    config, tokenizer, settings = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q"])
    writer.add_head_count_kv(heads["k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    texts = {id: text for text, id in tokenizer["model"]["vocab"].items()} | added
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list([texts.get(id, f"[PAD{id}]") for id in ids])
    writer.add_token_types([3 if id in added else 1 if id in texts else 5 for id in ids])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_eot_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings.get("chat_template") or "{{ messages }}")

    from safetensors import deserialize

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in sorted(deserialize((folder / "model.safetensors").read_bytes())):
        kind = gguf.GGMLQuantizationType[stored["dtype"]]
        values = gguf.dequantize(np.frombuffer(stored["data"], np.uint8), kind)
        values = values.reshape(stored["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours
            halves = values.reshape(heads[name[-13]], 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        values = values.astype(np.float16 if values.ndim > 1 else np.float32)
        writer.add_tensor(names.get_name(name, (".weight",)), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return out


def smol_gguf(out):
    from pathlib import Path

    from huggingface_hub import snapshot_download

    files = ["config.json", "tokenizer*.json", "model.safetensors"]
    return convert(Path(snapshot_download(SMOL, allow_patterns=files)), out)
