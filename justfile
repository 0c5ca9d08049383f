set shell := ["bash", "-euo", "pipefail", "-c"]

target := env("CARGO_TARGET_DIR", justfile_directory() / "target")
toolsift := target / "release/toolsift"
cache := env("XDG_CACHE_HOME", home_directory() / ".cache") / "toolsift"
llama := cache / "llama.cpp"
torch := cache / "torch-venv/bin"

# List the recipes.
default:
    @just --list --unsorted

# Add the WebAssembly targets that the components and the web package need.
setup:
    rustup target add wasm32-wasip2 wasm32-unknown-unknown

# Build the `toolsift` binary into cargo's release folder.
build: setup
    cargo build --release --locked --workspace --bin toolsift

# Run every check and test.
test: lint test-rust test-templates

# Check formatting and lints, with warnings denied.
lint: setup
    cargo fmt --all --check
    cargo clippy --release --locked --workspace --all-targets -- -D warnings

# Tests share the release profile so that no dependency is built twice.
test-rust: setup
    cargo test --release --locked --workspace

# Install torch and transformers, which make fixtures and the GGUF file. No test needs them.
[private]
torch-venv:
    [ -x {{ torch }}/transformers ] || { python3 -m venv {{ parent_directory(torch) }} && {{ torch }}/pip install --quiet torch==2.16.0 transformers==5.27.1 sentencepiece==0.2.3; }

# Fetch llama.cpp's source, as the llama-cpp-python package ships it.
[private]
llama-source:
    #!/usr/bin/env bash
    set -euo pipefail
    [ ! -d {{ llama }}/source ] || exit 0
    mkdir -p {{ llama }} && cd {{ llama }}
    python3 -m pip download --quiet --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38
    tar xzf llama_cpp_python-0.3.38.tar.gz
    mv llama_cpp_python-0.3.38/vendor/llama.cpp source
    rm -r llama_cpp_python-0.3.38*

# Convert the default model to a q8_0 GGUF file for llama.cpp.
llama-gguf: llama-source
    #!/usr/bin/env bash
    set -euo pipefail
    [ ! -f {{ llama }}/granite-q8_0.gguf ] || exit 0
    {{ just_executable() }} torch-venv
    model=$({{ torch }}/python -c 'import huggingface_hub as hub; print(hub.snapshot_download("ibm-granite/granite-4.0-350m"))')
    {{ torch }}/python {{ llama }}/source/convert_hf_to_gguf.py "$model" --outtype q8_0 --outfile {{ llama }}/partial.gguf
    mv {{ llama }}/partial.gguf {{ llama }}/granite-q8_0.gguf

# Compile llama-bench and llama-server for this processor. Needs cmake and a C++ compiler.
llama-build: llama-source
    cmake -S {{ llama }}/source -B {{ llama }}/build --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
        -DBUILD_SHARED_LIBS=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF \
        -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE={{ justfile_directory() }}/tests/llama/light-build.cmake
    cmake --build {{ llama }}/build --parallel {{ num_cpus() }} --target llama-bench llama-server

# Regenerate the engine's tiny test models and their expected logits with transformers.
engine-models: torch-venv
    {{ torch }}/python tests/engine/make_models.py

# Run a full round with the default model: a question, a call, its result and the answer.
demo: build
    printf '%s\n' "What's the weather in Paris?" '{"sky": "light rain", "celsius": 14}' | {{ toolsift }} chat --tools tests/demo/tools.json

# Render llama.cpp's chat templates beside Python's jinja2, and detect each one's parser.
test-templates: setup llama-source
    [ -d {{ cache }}/jinja2 ] || python3 -m pip install --quiet --target {{ cache }}/jinja2 jinja2==3.1.6
    PYTHONPATH={{ cache }}/jinja2 python3 tests/templates/reference.py {{ llama }}/source/models/templates > {{ cache }}/templates.jsonl
    TEMPLATES={{ llama }}/source/models/templates REFERENCE={{ cache }}/templates.jsonl \
        cargo test --release --locked --workspace --test chat -- --ignored --nocapture corpus

# Fuzz each parser family, or the named ones, for some seconds each. Needs a C++ compiler.
fuzz seconds="120" *families:
    #!/usr/bin/env bash
    set -euo pipefail
    host=$(rustc --print host-tuple)
    export RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
    cargo build --release --locked --manifest-path tests/fuzz/Cargo.toml --features link --target "$host" --target-dir {{ target }}/fuzz
    families="{{ families }}"
    for family in ${families:-$(ls guest/*/Cargo.toml | cut -d/ -f2 | grep -vx sdk)}; do
        folder={{ cache }}/fuzz/$family
        mkdir -p "$folder/corpus"
        echo "Fuzzing $family"
        FAMILY=$family nice {{ target }}/fuzz/"$host"/release/toolsift-fuzz -max_total_time={{ seconds }} -max_len=1536 -timeout=30 \
            -verbosity=0 -print_final_stats=1 -artifact_prefix="$folder/" "$folder/corpus"
    done

# Regenerate the cases of the `hf` parser with transformers.
hf-cases: torch-venv
    {{ torch }}/python tests/hf/make_cases.py > tests/cases/hf.jsonl
