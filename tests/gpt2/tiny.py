"""Writes small random checkpoints in the layouts that are published: python tiny.py FOLDER

Each also gets expected.json, with a prompt, and the tokens, text and logits that follow it.
"""
import json
import pathlib
import sys

import numpy as np

import reference

WIDTH, CONTEXT = 16, 8
MERGES = ["l o", "e r", "lo w", "Ġ low", "Ġ Ġ", "' s", "Ã ©", "a a", "Ċ Ċ", "4 2", "er 4", "w '",
          "Ġ 4", "© Ã", "Ġlow er", "' S"]
PROMPT, PROMPT_TOKENS = "low lower's", ["low", "Ġlower", "'s"]
END = "<|endoftext|>"

HIDDEN = [*range(33), *range(127, 161), 173]
BYTES = {chr(256 + HIDDEN.index(byte) if byte in HIDDEN else byte): byte for byte in range(256)}
TOKENS = [*BYTES, *(merge.replace(" ", "") for merge in MERGES), END]
VOCABULARY = {token: i for i, token in enumerate(TOKENS)}


def random_weights(inner):
    shapes = {"wte.weight": (len(TOKENS), WIDTH), "wpe.weight": (CONTEXT, WIDTH),
              "lm_head.weight": (len(TOKENS), WIDTH)}
    parts = {"ln_f": (WIDTH,)}
    for n in range(2):
        parts |= {f"h.{n}.ln_1": (WIDTH,), f"h.{n}.ln_2": (WIDTH,),
                  f"h.{n}.attn.c_attn": (WIDTH, 3 * WIDTH), f"h.{n}.attn.c_proj": (WIDTH, WIDTH),
                  f"h.{n}.mlp.c_fc": (WIDTH, inner), f"h.{n}.mlp.c_proj": (inner, WIDTH)}
    for name, shape in parts.items():
        shapes |= {name + ".weight": shape, name + ".bias": shape[-1:]}
    random = np.random.RandomState(4)
    return {name: random.normal(len(shape) == 1 and "weight" in name, 0.5, shape).astype("f4")
            for name, shape in shapes.items()}


def write_tokenizer(folder, files):
    if files == "vocab.json":
        (folder / files).write_text(json.dumps(VOCABULARY))
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]), "utf-8")
        return
    merges = [merge.split() for merge in MERGES] if files == "pairs" else MERGES
    (folder / "tokenizer.json").write_text(json.dumps({
        "added_tokens": [{"id": VOCABULARY[END], "content": END, "lstrip": False}],
        "normalizer": None, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"vocab": VOCABULARY, "merges": merges}}))


def write_expected(folder):
    ids = [VOCABULARY[token] for token in PROMPT_TOKENS]
    given = len(ids)
    while len(ids) <= CONTEXT:
        logits = reference.logits(folder, ids)
        ids.append(int(logits[-1].argmax()))
    (folder / "expected.json").write_text(json.dumps({
        "prompt": PROMPT, "tokens": ids[given:], "logits": logits[given - 1:].tolist(),
        "bytes": [[BYTES[letter] for letter in TOKENS[i]] for i in ids[given:]]}))


def write(name, tokenizer, convert, prefix, **changes):
    folder = pathlib.Path(sys.argv[1], name)
    folder.mkdir()
    config = {"model_type": "gpt2", "vocab_size": len(TOKENS), "n_positions": CONTEXT,
              "n_embd": WIDTH, "n_layer": 2, "n_head": 2, "n_inner": None,
              "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5,
              "eos_token_id": VOCABULARY[END]} | changes
    (folder / "config.json").write_text(json.dumps(config))
    weights = random_weights(config["n_inner"] or 4 * WIDTH)
    head = weights.pop("lm_head.weight")
    arrays = {prefix + name: convert(array) for name, array in weights.items()}
    if not config.get("tie_word_embeddings", True):
        arrays["lm_head.weight"] = convert(head)
    arrays[prefix + "h.0.attn.bias"] = np.tri(CONTEXT, dtype="u1")[None, None]
    arrays[prefix + "h.0.attn.masked_bias"] = np.array(-1e4, "f4")
    reference.save(folder / "model.safetensors", arrays)
    write_tokenizer(folder, tokenizer)
    write_expected(folder)


write("plain", "vocab.json", lambda a: a, "transformer.")
write("f16", "strings", lambda a: a.astype("f2"), "", activation_function="gelu", n_inner=5,
      layer_norm_epsilon=0.1, scale_attn_by_inverse_layer_idx=True)
write("bf16", "pairs", lambda a: (a.view("u4") >> 16).astype("u2"), "transformer.", n_head=1,
      activation_function="relu", n_inner=7, tie_word_embeddings=False, scale_attn_weights=False)
