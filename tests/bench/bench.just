examples := target / "release/examples"

# Run every benchmark. Each prints the tables of docs/benchmarks.md.
[group('bench')]
bench: bench-parsers bench-python bench-web bench-gateway bench-engine bench-turns

# Race the parsers against their peers, then time opening, whole texts and hostile input.
[group('bench')]
bench-parsers: build bench-programs
    cargo build --release --locked --manifest-path tests/bench/peers/Cargo.toml --target-dir {{ target }}/peers
    {{ examples }}/parser-bench race {{ toolsift }} {{ target }}/peers/release/parser-peers
    {{ examples }}/parser-bench costs {{ toolsift }}
    {{ examples }}/parser-bench linearity

# Load the gateway through a replay server, beside nginx, which must be installed.
[group('bench')]
bench-gateway *parts: setup
    PATH=$PATH:/usr/sbin cargo bench --locked --workspace --bench gateway-speed -- {{ parts }}

# Run 200 streams for ten minutes while the upstream, plugins and clients misbehave. Not part of `bench`.
[group('bench')]
soak: (bench-gateway "soak")

# Time decoding, prefill, loading and memory beside llama.cpp.
[group('bench')]
bench-engine: bench-programs llama-build llama-gguf
    python3 tests/engine/bench.py {{ examples }}/engine_bench {{ llama }}/build/bin/llama-bench {{ gguf }}

# Time the engine on the GPU beside transformers. The program needs no files, so it can be copied to a GPU machine.
[group('bench')]
bench-gpu *flags: setup
    cargo build --release --locked --workspace --example gpu_bench
    {{ examples }}/gpu_bench {{ flags }}

# Time tool turns, prose and concurrent clients, and count the turns lost to broken calls, beside llama-server.
[group('bench')]
bench-turns *flags: build llama-build llama-gguf
    python3 tests/bench/turns/bench.py {{ toolsift }} {{ llama }}/build/bin/llama-server {{ gguf }} {{ flags }}

[private]
bench-programs: setup
    cargo build --release --locked --workspace --examples
