"""GPT-2 in NumPy and doubles, with no cache, and the .safetensors files that it reads."""
import json
import math
import struct

import numpy as np

TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "u1"}
ACTIVATIONS = {
    "gelu_new": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "relu": lambda x: np.maximum(x, 0),
}


def save(path, arrays):
    """An array of uint16 holds the bits of bfloat16."""
    header, start = {"__metadata__": {"format": "pt"}}, 0
    for name, array in arrays.items():
        kind = next(kind for kind, dtype in TYPES.items() if array.dtype == dtype)
        header[name] = {"dtype": kind, "shape": array.shape,
                        "data_offsets": [start, start + array.nbytes]}
        start += array.nbytes
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text
                     + b"".join(array.tobytes() for array in arrays.values()))


def load(path):
    data, arrays = path.read_bytes(), {}
    start = 8 + struct.unpack_from("<Q", data)[0]
    for name, entry in json.loads(data[8:start]).items():
        if name == "__metadata__":
            continue
        array = np.frombuffer(data, TYPES[entry["dtype"]], math.prod(entry["shape"]),
                              start + entry["data_offsets"][0]).reshape(entry["shape"])
        if entry["dtype"] == "BF16":
            array = (array.astype(np.uint32) << 16).view(np.float32)
        arrays[name.removeprefix("transformer.")] = array
    return arrays


def logits(folder, ids):
    """Row i has the scores of the token after ids[i]."""
    config = json.loads((folder / "config.json").read_text())
    weights = load(folder / "model.safetensors")
    count, heads = len(ids), config["n_head"]

    def norm(x, name):
        x = x - x.mean(-1, keepdims=True)
        x = x / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
        return x * weights[name + ".weight"] + weights[name + ".bias"]

    def linear(x, name):
        return x @ weights[name + ".weight"].astype(np.float64) + weights[name + ".bias"]

    x = weights["wte.weight"][ids].astype(np.float64) + weights["wpe.weight"][:count]
    for n in range(config["n_layer"]):
        h = f"h.{n}."
        qkv = linear(norm(x, h + "ln_1"), h + "attn.c_attn")
        q, k, v = qkv.reshape(count, 3, heads, -1).transpose(1, 2, 0, 3)
        scores = q @ k.transpose(0, 2, 1)
        if config.get("scale_attn_weights", True):
            scores /= math.sqrt(q.shape[-1])
        if config.get("scale_attn_by_inverse_layer_idx"):
            scores /= n + 1
        scores = np.where(np.tri(count, dtype=bool), scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + linear(mixed.transpose(1, 0, 2).reshape(count, -1), h + "attn.c_proj")
        inner = linear(norm(x, h + "ln_2"), h + "mlp.c_fc")
        x = x + linear(ACTIVATIONS[config["activation_function"]](inner), h + "mlp.c_proj")
    head = weights.get("lm_head.weight", weights["wte.weight"])
    return norm(x, "ln_f") @ head.T.astype(np.float64)
