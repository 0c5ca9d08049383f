"""Times transformers on random bf16 weights, and prints tokens a second as JSON.

Arguments: config.json as text, prompt tokens, decoded tokens, rounds, and `eager` or `compiled`.
"""

import json
import statistics
import sys
import time

import torch
import transformers

config = json.loads(sys.argv[1])
prompt_tokens, decoded_tokens, rounds = map(int, sys.argv[2:5])
# With a static cache, `generate` compiles the decoding step into CUDA graphs.
settings = {"cache_implementation": "static"} if sys.argv[5] == "compiled" else {}

device = torch.accelerator.current_accelerator(check_available=True)
if device is None:
    sys.exit("torch has no GPU")
with device:
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**config, bos_token_id=None, eos_token_id=None), dtype=torch.bfloat16
    ).eval()


def seconds(new_tokens: int) -> float:
    prompt = torch.randint(config["vocab_size"], [1, prompt_tokens], device=device)
    torch.accelerator.synchronize()
    start = time.perf_counter()
    output = model.generate(prompt, max_new_tokens=new_tokens, do_sample=False, pad_token_id=0, **settings)
    torch.accelerator.synchronize()
    assert output.shape[1] == prompt_tokens + new_tokens
    return time.perf_counter() - start


seconds(1 + decoded_tokens)
whole = statistics.median(seconds(1 + decoded_tokens) for _ in range(rounds))
prefill = statistics.median(seconds(1) for _ in range(rounds))
figures = {"prefill": prompt_tokens / prefill, "decode": decoded_tokens / (whole - prefill)}
print(json.dumps(figures | {"version": transformers.__version__}))
