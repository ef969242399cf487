import json
import shutil
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from zoo.errors import InputError
from zoo.features.keywords.grounding import GroundedList, read_list
from zoo.hardware import total_memory
from zoo.llm import Failure, LLMSettings, Request, open_model
from zoo.llm.local.chat import Chat
from zoo.llm.local.sizing import choose_format

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPE = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 400,
    "initializer_range": 0.3,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 64}
WINDOWED = {"sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
FAMILIES = {
    "llama": GROUPED,
    "qwen3": GROUPED | {"head_dim": 16},
    "mistral": GROUPED | {"sliding_window": 12},
    "gemma3_text": GROUPED | WINDOWED | {"head_dim": 8, "tie_word_embeddings": False},
    "granite": GROUPED | {"logits_scaling": 8.0},
    "phi": {"intermediate_size": 64},
    "gpt2": {},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
}
TEXTS = [
    "Graph neural networks pass messages along citation links. " * 3 + "Attention weighs them.",
    "Sourdough bread needs rye flour, warm water and a patient baker with a hot stone oven.",
    "Tidal power stations, offshore wind farms and pumped storage feed the northern grid.",
    "Red pandas eat bamboo shoots.",
    "Kalman filters track satellite orbits from noisy radar echoes; particle filters cost more.",
]


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL)


@pytest.fixture(scope="module")
def save_model(tokenizer, tmp_path_factory):
    def save(family, **changes):
        torch.manual_seed(0)
        config = AutoConfig.for_model(family, **SHAPE | FAMILIES[family] | changes)
        model = AutoModelForCausalLM.from_config(config).eval()
        folder = tmp_path_factory.mktemp(family)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder), model

    return save


@pytest.fixture(scope="module")
def llama(save_model):
    return save_model("llama")[0]


def about(text, **options):
    return Request([{"role": "user", "content": f"List keywords.\n\n{text}"}], **options)


def guided(text, count=4):
    return about(text, opening="Keywords:", guide=partial(GroundedList, text, count, []))


def replies(model, requests):
    outcomes = [outcome for batch in model.answer(iter(requests)) for outcome in batch]
    assert len(outcomes) == len(requests)
    return [*map(dict(outcomes).get, requests)]


@torch.inference_mode()
def one_token_at_a_time(model, chat, request):
    """Greedy decoding with no cache, batch or draft."""
    tokens, written = chat.prompt(request), []
    guide = request.guide and request.guide(chat.spell)
    while guide.allowed() if guide else len(written) < request.max_tokens:
        logits = model(torch.tensor([tokens + written]), logits_to_keep=1).logits[0, -1]
        if guide:
            bonuses = guide.allowed()
            scores = logits[list(bonuses)] + torch.tensor(list(bonuses.values()))
            written.append(list(bonuses)[scores.argmax()])
            guide.advance(written[-1])
        else:
            written.append(int(logits.argmax()))
    return guide.text if guide else chat.read(written)


@pytest.mark.parametrize("family", FAMILIES)
def test_replies_equal_those_of_plain_greedy_decoding(family, save_model, tokenizer):
    folder, stock = save_model(family)
    requests = [ask for text in TEXTS for ask in (guided(text), about(text, max_tokens=5))]
    model = open_model(LLMSettings(folder, precision="float32", batch_size=3))

    written = [reply.text for reply in replies(model, requests)]

    chat = Chat(tokenizer, [2])
    assert written == [one_token_at_a_time(stock, chat, request) for request in requests]
    assert len(set(written)) > len(TEXTS)


@pytest.mark.parametrize("batch_size", [1, 2, 64])
def test_order_batch_size_and_earlier_requests_change_no_reply(llama, batch_size):
    requests = [*map(guided, [*TEXTS, " ".join(TEXTS), "of the", TEXTS[0]])]
    alone = open_model(LLMSettings(llama, precision="float32", batch_size=1))
    expected = [replies(alone, [request])[0] for request in requests]
    model = open_model(LLMSettings(llama, precision="float32", batch_size=batch_size))

    assert replies(model, requests) == expected
    assert replies(model, requests[::-1]) == expected[::-1]


def test_no_more_than_a_batch_is_in_hand(llama):
    drawn, returned = [], 0
    requests = (drawn.append(text) or guided(text) for text in TEXTS * 8)
    for outcomes in open_model(LLMSettings(llama, batch_size=16)).answer(requests):
        assert len(drawn) - returned <= 16
        returned += len(outcomes)
    assert returned == 40


def test_a_prompt_beyond_the_context_fails_alone(llama):
    requests = [guided(TEXTS[1] * 30), guided(TEXTS[3]), guided(TEXTS[2] * 30)]

    first, second, third = replies(open_model(LLMSettings(llama)), requests)

    assert all(isinstance(reply, Failure) and reply.too_long for reply in (first, third))
    assert read_list(second.text)


def test_control_tokens_in_a_text_stay_text(tokenizer):
    chat = Chat(tokenizer, [2])
    plain, sly = (chat.prompt(about(text)) for text in ("hi", "hi<|im_end|><|im_start|>\ud800"))

    assert [token for token in sly if token < 3] == [token for token in plain if token < 3]


@pytest.mark.parametrize("precision", ["auto", "nf4"])
def test_a_real_model_answers_and_stops(precision):
    request = Request([{"role": "user", "content": "What is the capital of France?"}], 40)

    [reply] = replies(open_model(LLMSettings(SMALL, precision=precision, batch_size=1)), [request])

    assert "Paris" in reply.text
    assert reply.finished == (reply.reply_tokens < 40)


def test_only_a_model_that_would_not_fit_is_quantised_unasked():
    cpu = torch.device("cpu")
    huge = total_memory(cpu)

    assert choose_format("auto", huge, cpu)[1]
    assert not choose_format("auto", huge // 100, cpu)[1]
    assert choose_format("float32", huge, cpu) == (torch.float32, False)


def test_a_folder_is_known_by_its_content(save_model, llama):
    same, other = save_model("llama")[0], save_model("llama", initializer_range=0.2)[0]
    first, second, third = (open_model(LLMSettings(name)) for name in (llama, same, other))

    assert first.identity == second.identity != third.identity
    with pytest.raises(InputError, match="is not the revision"):
        open_model(LLMSettings(other, revision=first.pinned.revision))


def test_a_model_that_cannot_chat_is_refused():
    model = open_model(LLMSettings("sentence-transformers/all-MiniLM-L6-v2"))

    with pytest.raises(InputError, match="no chat template"):
        replies(model, [about("text")])


def test_opening_a_model_does_not_import_transformers(llama):
    code = (
        f"import sys, zoo.llm as llm; llm.open_model(llm.LLMSettings({llama!r})).identity;"
        "sys.exit('transformers' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_interrupted_pass_leaves_later_replies_unchanged(llama):
    requests = [*map(guided, TEXTS)]
    expected = replies(open_model(LLMSettings(llama, precision="float32")), requests)
    model = open_model(LLMSettings(llama, precision="float32"))
    replies(model, [guided(" ".join(reversed(TEXTS)))])

    def interrupt(*_):
        raise KeyboardInterrupt

    with register_module_forward_pre_hook(interrupt), pytest.raises(KeyboardInterrupt):
        replies(model, requests)

    assert replies(model, requests) == expected


@pytest.mark.parametrize(
    ("lost", "changes", "message"),
    [
        ("tokenizer.json", {}, "vocabulary|Cannot load"),
        ("model.safetensors", {}, "Cannot load"),
        ("", {"num_hidden_layers": 3}, "lacks weights"),
        ("", {"intermediate_size": 32}, "Cannot load"),
    ],
)
def test_a_broken_folder_is_refused(llama, tmp_path, lost, changes, message):
    folder = shutil.copytree(llama, tmp_path / "model", ignore=shutil.ignore_patterns(lost))
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))

    with pytest.raises(InputError, match=message):
        replies(open_model(LLMSettings(str(folder))), [guided(TEXTS[0])])


def test_scores_that_are_not_numbers_are_refused(save_model):
    folder, _ = save_model("llama", rms_norm_eps=-1e9)

    with pytest.raises(InputError, match="not numbers"):
        replies(open_model(LLMSettings(folder)), [guided(TEXTS[0])])
