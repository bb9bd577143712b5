"""Holds scripts/gpt2.lua to the published distilgpt2: python published.py MOONWARP

Its tokens must be those of the `tokenizers` package, and its logits those of a NumPy pass.
"""
import json
import pathlib
import random
import subprocess
import sys
import tempfile

import huggingface_hub
import numpy as np
import tokenizers

import reference

MODEL = "distilbert/distilgpt2"
LAYOUTS = [["tokenizer.json"], ["vocab.json", "merges.txt"]]
PROMPT = "The capital of France is Paris, and the capital of Germany is"
ANSWER, ANSWER_TOKENS = " Berlin. The city is the capital of the United", 10
TOLERANCE = 1e-3  # the logits are some hundred in size
FRAGMENTS = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'", "’s", " ", " ", "  ", "\n",
             "\r\n", "\t", "\0", "\x1c", "\x85", "\xa0", "\u180e", "\u2003", "\u200b", "\u3000",
             "the", "The", "don", "aaaa", "naïve", "e\u0301", "Straße", "Привет", "東京", "한국어",
             "مرحبا", "हिन्दी", "1", "2024", "3.14", "٤٢", "½", "Ⅷ", "²", "😀", "👩‍👩‍👧", "🇩🇪", "!",
             "...", "--", "_", "<|endoftext|>", "<|endof", "|>", "#version"]


def moonwarp(*args):
    return subprocess.run([sys.argv[1], *map(str, args)], check=True, stdout=subprocess.PIPE,
                          encoding="utf-8").stdout


def texts():
    """Random mixtures, and every character in places where its class decides the tokens."""
    rng = random.Random(1)
    for _ in range(5000):
        yield "".join(rng.choices(FRAGMENTS, k=rng.randrange(12)))
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200), 0x10FFFF]
    for start in range(0, len(codes), 64):
        yield "".join(f"{chr(code)}'s\n\n{chr(code)}1" for code in codes[start:start + 64])
    yield pathlib.Path("docs/library.md").read_text("utf-8")


def check_tokens(folder, scratch, tokenizer):
    cases = list(texts())
    (scratch / "texts.json").write_text(json.dumps(cases))
    wanted = [tokenizer.encode(text).ids for text in cases]
    for files in LAYOUTS:
        part = scratch / files[0]
        part.mkdir()
        for name in ["config.json", *files]:
            (part / name).symlink_to(folder / name)
        lines = moonwarp("tests/gpt2/probe.lua", part, "encode", scratch / "texts.json")
        for text, line, ids in zip(cases, lines.splitlines(), wanted, strict=True):
            assert [int(word) for word in line.split()] == ids, f"wrong tokens for {text!a}"
        print(f"{len(cases)} texts have the published tokens, from {' and '.join(files)}")


def check_logits(folder, scratch, tokenizer, prompt, count):
    moonwarp("tests/gpt2/probe.lua", folder, "logits", prompt, count, scratch / "logits.npy")
    found, given = np.load(scratch / "logits.npy"), tokenizer.encode(prompt).ids
    wanted = reference.logits(folder, [*given, *found.argmax(1)[:-1]])[-count:]
    error = np.abs(found - wanted).max()
    print(f"after {len(given)} tokens, the logits of {count} more are within {error:.1e} of NumPy")
    assert error <= TOLERANCE, f"the tolerance is {TOLERANCE}"


def main():
    files = ["config.json", "model.safetensors", *sum(LAYOUTS, [])]
    folder = pathlib.Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=files)).resolve()
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    text = moonwarp("scripts/gpt2.lua", folder, PROMPT, ANSWER_TOKENS)
    print(text, end="")
    assert text == PROMPT + ANSWER + "\n", f"it should go on {ANSWER!r}"
    with tempfile.TemporaryDirectory() as name:
        scratch = pathlib.Path(name)
        check_logits(folder, scratch, tokenizer, PROMPT, 40)
        counting = "".join(f" {n}" for n in range(250))
        check_logits(folder, scratch, tokenizer, counting * 4, 25)  # to the context's end
        check_tokens(folder, scratch, tokenizer)


main()
