"""Useful keywords a second: grounded extraction against batched ``generate`` on the same model.

    python -m benchmarks.keyword_speed
    python -m benchmarks.keyword_speed --shape_of_7b true --count 2048 --batch_sizes [64,128,256]

A keyword counts if it is in its text, and neither repeats, holds nor lies in an earlier one.
"""

import os
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from jsonargparse import auto_cli
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

import datamodules
from benchmarks.comparison import print_header, print_row
from benchmarks.harness import seconds
from zoo.features import FeatureSettings
from zoo.features.keywords.clauses import phrase_key
from zoo.features.keywords.extraction import extract
from zoo.features.keywords.parsing import parse_keywords
from zoo.features.keywords.prompts import FreeKeywords
from zoo.hardware import choose_device, quickest_dtype
from zoo.llm import LLMSettings
from zoo.ops import keep_freed_memory

PEER_TOKENS = 100
"""Five a keyword. A higher limit only lets a small model repeat itself for longer."""


class Generate:
    """transformers' own greedy loop, on texts sorted by length."""

    def __init__(self, settings: FeatureSettings) -> None:
        name, self.device = settings.llm.name, choose_device()
        self.job = FreeKeywords(settings)
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=quickest_dtype(self.device), device_map=self.device
        )

    def __call__(self, texts: list[str], batch_size: int) -> list[list[str]]:
        lists = []
        for start in range(0, len(texts), batch_size):
            prompts = [*map(self._prompt, texts[start : start + batch_size])]
            inputs = self.tokenizer(
                prompts, padding=True, add_special_tokens=False, return_tensors="pt"
            ).to(self.device)
            tokens = self.model.generate(**inputs, max_new_tokens=PEER_TOKENS, do_sample=False)
            replies = self.tokenizer.batch_decode(
                tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
            )
            lists += [parse_keywords(reply, finished=True)[: self.job.count] for reply in replies]
        return lists

    def _prompt(self, text: str) -> str:
        request = self.job.request(text, None)
        chat = self.tokenizer.apply_chat_template(
            request.messages, tokenize=False, add_generation_prompt=True
        )
        return f"{chat}{request.opening}"


def grounded(texts: list[str], settings: FeatureSettings) -> list[list[str]]:
    """Ours, storing every reply in an empty cache."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, TAGZOO_CACHE=folder):
        return extract(texts, settings, keep_loaded=True).keywords


def count_useful(keywords: list[str], text: str) -> int:
    """By stems, so that a change of case or number is no fault."""
    stems, kept = phrase_key(text), list[str]()
    for key in map(phrase_key, keywords):
        if key in stems and not any(key in other or other in key for other in kept):
            kept.append(key)
    return len(kept)


def save_7b_shape(tokenizer_name: str, folder: str) -> None:
    """Save random weights in Llama-2-7B's shape, with another model's tokenizer."""
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_name)
    config = LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id)
    with choose_device():
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def compare(texts: list[str], settings: FeatureSettings, batch_sizes: tuple[int, ...]) -> None:
    """Print a row for each batch size of the peer, then ours. Loading is not timed."""
    device = choose_device().type

    def measure(name: str, method: partial[list[list[str]]]) -> None:
        method(texts[-2:])
        lists: list[list[str]] = []
        taken = seconds(lambda: lists.extend(method(texts)), device)
        useful = sum(map(count_useful, lists, texts))
        rates = (len(texts) / taken, useful / len(texts), useful / taken)
        print_row([name, *(f"{rate:.1f}" for rate in rates)])

    print_header("Method", "Texts/s", "Keywords a text", "Keywords/s")
    peer = Generate(settings)
    for size in batch_sizes:
        measure(f"generate, batches of {size}", partial(peer, batch_size=size))
    del peer
    measure("grounded", partial(grounded, settings=settings))


def main(
    llm: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    data: str = "acm",
    count: int = 96,
    batch_sizes: tuple[int, ...] = (8, 16, 32),
    shape_of_7b: bool = False,
) -> None:
    """Time both on a sample of a data set's texts, with K = 20.

    Args:
        shape_of_7b: Use random weights in a 7B model's shape. Only texts a second then count.
    """
    keep_freed_memory()
    graph = datamodules.load(data)
    texts = graph.nodes[graph.target].text
    rows = np.random.default_rng(0).permutation(len(texts))[:count]
    sample = sorted((texts[row] for row in rows), key=len, reverse=True)
    settings = FeatureSettings("keywords", llm=LLMSettings(llm))
    with TemporaryDirectory() as folder:
        if shape_of_7b:
            save_7b_shape(llm, folder)
            settings = replace(settings, llm=LLMSettings(folder))
        compare(sample, settings, batch_sizes)


if __name__ == "__main__":
    auto_cli(main)
