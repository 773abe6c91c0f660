"""Continues a text with distilbert/distilgpt2 from Hugging Face, through tinygrad on the GPU.

It needs `pip install './python[tinygrad]' huggingface_hub tokenizers`. `DEV=CPU` runs it on the CPU.
"""

import argparse
import sys

import hsa_driver.tinygrad  # noqa: F401
from huggingface_hub import hf_hub_download
from tinygrad import Device, Tensor, TinyJit, UOp, Variable
from tinygrad.nn.state import safe_load
from tokenizers import Tokenizer

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH = 6, 12, 768
CONTEXT = 128


class Model:
    """GPT-2, a token at a time. After two calls, `step` is one replay of a recording."""

    def __init__(self) -> None:
        stored = safe_load(hf_hub_download(REPOSITORY, "model.safetensors"))
        self.weights = {
            name.removeprefix("transformer."): tensor.to(Device.DEFAULT).realize()
            for name, tensor in stored.items()
            if not name.endswith(".attn.bias")
        }
        shape = (2, HEADS, CONTEXT, WIDTH // HEADS)
        self.caches = [Tensor.zeros(shape).contiguous().realize() for _ in range(LAYERS)]
        self.step = TinyJit(self.forward)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Tensor) -> Tensor:
        return x.layernorm() * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, layer: int, x: Tensor, position: UOp) -> Tensor:
        parts = self.linear(f"h.{layer}.attn.c_attn", x).reshape(3, HEADS, 1, -1).contiguous()
        cache = self.caches[layer]
        cache[:, :, position : position + 1].assign(parts[1:]).realize()
        keys, values = cache[0, :, : position + 1], cache[1, :, : position + 1]
        mixed = parts[0].scaled_dot_product_attention(keys, values)
        return self.linear(f"h.{layer}.attn.c_proj", mixed.reshape(1, WIDTH))

    def forward(self, token: UOp, position: UOp) -> Tensor:
        words, places = self.weights["wte.weight"], self.weights["wpe.weight"]
        x = words[token : token + 1] + places[position : position + 1]
        for layer in range(LAYERS):
            x = x + self.attend(layer, self.norm(f"h.{layer}.ln_1", x), position)
            hidden = self.linear(f"h.{layer}.mlp.c_fc", self.norm(f"h.{layer}.ln_2", x))
            x = (x + self.linear(f"h.{layer}.mlp.c_proj", hidden.gelu())).contiguous()
        return (self.norm("ln_f", x) @ words.T).argmax().realize()

    def after(self, token: int, position: int) -> int:
        """The likeliest token to follow."""
        last = len(self.weights["wte.weight"]) - 1
        variables = Variable("token", 0, last), Variable("position", 0, CONTEXT - 1)
        return int(self.step(variables[0].bind(token), variables[1].bind(position)).item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The capital of")
    parser.add_argument("--tokens", type=int, default=8)
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokens = list(tokenizer.encode(options.prompt).ids)
    given = len(tokens)
    if not 0 < given <= CONTEXT - options.tokens:
        parser.error(f"give a prompt, and at most {CONTEXT} tokens in all")
    print(f"Running on {Device.DEFAULT}", file=sys.stderr)
    model = Model()
    for position in range(given + options.tokens - 1):
        following = model.after(tokens[position], position)
        if position + 1 >= given:
            tokens.append(following)
    print(tokens[given:], repr(tokenizer.decode(tokens)))


if __name__ == "__main__":
    main()
