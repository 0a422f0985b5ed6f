"""Usage: live-model.py FOLDER [MODEL]

Gets the first of these models that Hugging Face serves, or the one named, as a GGUF file in FOLDER. Prints its path.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
import numpy
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import load_file

# Each model, and the file in its maker's own GGUF repository. SmolLM2 has none, and is converted.
MODELS = {
    "Qwen/Qwen3-0.6B": "Qwen3-0.6B-Q8_0.gguf",
    "Qwen/Qwen2.5-1.5B-Instruct": "qwen2.5-1.5b-instruct-q8_0.gguf",
    "Qwen/Qwen2.5-0.5B-Instruct": "qwen2.5-0.5b-instruct-q8_0.gguf",
    "HuggingFaceTB/SmolLM2-135M-Instruct": None,
    "HuggingFaceTB/SmolLM2-360M-Instruct": None,
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": None,
}


def first_available(models: list[str], folder: Path) -> Path:
    targets = {model: folder / f"{Path(model).name}.gguf" for model in models}
    for target in targets.values():
        if target.exists():
            return target
    for model, target in targets.items():
        try:
            with TemporaryDirectory(dir=folder) as scratch:
                return download(model, Path(scratch)).rename(target)
        except (HfHubHTTPError, LocalEntryNotFoundError) as error:
            print(f"Could not get {model}: {str(error).strip().splitlines()[0]}", file=sys.stderr)
    sys.exit("Hugging Face served none of the models. Check the network, or set HF_ENDPOINT to a mirror.")


def download(model: str, folder: Path) -> Path:
    if file := MODELS[model]:
        return Path(hf_hub_download(f"{model}-GGUF", file, local_dir=folder))
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]:
        hf_hub_download(model, file, local_dir=folder)
    return convert_smollm(folder)


def convert_smollm(folder: Path) -> Path:
    """conda-forge's llama.cpp comes without its converter."""
    target = folder / "model.gguf"
    config = json.loads((folder / "config.json").read_text())
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weights in load_file(folder / "model.safetensors").items():
        name = names.get_name(source, try_suffixes=[".weight"])
        # llama.cpp rotates neighbouring rows of a head together, and transformers its two halves.
        if count := heads.get(name.split(".")[-2]):
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(weights.astype(numpy.float32), kind), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


if __name__ == "__main__":
    cache, *named = sys.argv[1:]
    if not set(named) <= set(MODELS):
        sys.exit(f"With no key, CUTTLE_LIVE_MODEL must be one of {', '.join(MODELS)}.")
    Path(cache).mkdir(parents=True, exist_ok=True)
    print(first_available(named or list(MODELS), Path(cache)))
