"""Writes a tiny seeded checkpoint of each architecture, with transformers' logits for it.

The shapes are awkward on purpose: widths that fill no whole vector or quantisation group, heads
of unusual sizes, and a prompt longer than a cache page, a sliding window and a prefill chunk.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

MODELS = Path(__file__).parent / "models"
PROMPT_LENGTH = 150
CHECKED_LENGTHS = [1, 33, PROMPT_LENGTH]
GREEDY_TOKENS = 12

COMMON: dict[str, Any] = {
    "vocab_size": 72,
    "hidden_size": 32,
    "intermediate_size": 44,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": None,
    "eos_token_id": None,
}
GRANITE: dict[str, Any] = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.25,
    "residual_multiplier": 0.6,
    "logits_scaling": 2.0,
    "tie_word_embeddings": True,
}
GRANITE_4: dict[str, Any] = GRANITE | {
    "layer_types": ["attention", "attention"],
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 52,
    "mamba_n_heads": 4,
}
LLAMA_3_ROPE: dict[str, Any] = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@dataclass
class Fixture:
    name: str
    model_type: str
    settings: dict[str, Any]
    dtype: torch.dtype = torch.bfloat16
    shard_size: str = "1GB"


FIXTURES = [
    Fixture(
        "llama",
        "llama",
        {"rope_parameters": LLAMA_3_ROPE, "head_dim": 16, "attention_bias": True, "mlp_bias": True},
        shard_size="20KB",
    ),
    Fixture("mistral", "mistral", {"sliding_window": 40, "head_dim": 24, "num_key_value_heads": 1}, torch.float16),
    Fixture(
        "qwen2",
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1, "num_key_value_heads": 4},
        torch.float32,
    ),
    # Large enough for a byte-level tokenizer and a chat prompt, so that other tests can use it.
    Fixture(
        "qwen3",
        "qwen3",
        {"vocab_size": 320, "max_position_embeddings": 8192, "head_dim": 16, "intermediate_size": 140},
    ),
    Fixture("smollm3", "smollm3", {"num_hidden_layers": 3, "no_rope_layer_interval": 2, "pad_token_id": None}),
    Fixture("granite", "granite", GRANITE),
    Fixture("granite4", "granitemoehybrid", GRANITE_4 | {"position_embedding_type": "rope"}),
    Fixture("granite4-nope", "granitemoehybrid", GRANITE_4 | {"position_embedding_type": "nope"}),
]


def save_checkpoint(fixture: Fixture, folder: Path) -> None:
    config = AutoConfig.for_model(fixture.model_type, **(COMMON | fixture.settings))
    model = AutoModelForCausalLM.from_config(config)
    # The default initialisation leaves norms at one and biases at zero, which would hide mistakes.
    for name, parameter in model.named_parameters():
        if "norm" in name:
            torch.nn.init.normal_(parameter, mean=1.0, std=0.2)
        else:
            torch.nn.init.normal_(parameter, std=1.3 / parameter.shape[-1] ** 0.5)
    model.to(fixture.dtype).save_pretrained(folder, max_shard_size=fixture.shard_size)
    (folder / "generation_config.json").unlink()


@torch.no_grad()
def next_logits(model: PreTrainedModel, tokens: list[int]) -> torch.Tensor:
    return model(torch.tensor([tokens]), use_cache=False).logits[0, -1]


def expectations(folder: Path) -> dict[str, Any]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    prompt = torch.randint(model.config.vocab_size, [PROMPT_LENGTH]).tolist()
    logits = {
        length: [round(logit, 4) for logit in next_logits(model, prompt[:length]).tolist()]
        for length in CHECKED_LENGTHS
    }
    greedy: list[int] = []
    for _ in range(GREEDY_TOKENS):
        best = next_logits(model, prompt + greedy).topk(2)
        assert best.values[0] - best.values[1] > 1e-3, "too close to call: change the seed"
        greedy.append(int(best.indices[0]))
    return {"prompt": prompt, "logits": logits, "greedy": greedy}


def main() -> None:
    for fixture in FIXTURES:
        torch.manual_seed(0)
        folder = MODELS / fixture.name
        shutil.rmtree(folder, ignore_errors=True)
        save_checkpoint(fixture, folder)
        (folder / "expected.json").write_text(json.dumps(expectations(folder)) + "\n")


if __name__ == "__main__":
    main()
