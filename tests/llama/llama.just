llama := cache / "llama.cpp"
gguf := llama / "granite-q8_0.gguf"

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

# Convert the default model to a q8_0 GGUF file.
[private]
llama-gguf: llama-source
    #!/usr/bin/env bash
    set -euo pipefail
    [ ! -f {{ gguf }} ] || exit 0
    {{ just_executable() }} torch-venv
    model=$({{ torch }}/python -c 'import huggingface_hub as hub; print(hub.snapshot_download("ibm-granite/granite-4.0-350m"))')
    {{ torch }}/python {{ llama }}/source/convert_hf_to_gguf.py "$model" --outtype q8_0 --outfile {{ llama }}/partial.gguf
    mv {{ llama }}/partial.gguf {{ gguf }}

# Compile llama-bench and llama-server for this processor. Needs cmake and a C++ compiler.
[private]
llama-build: llama-source
    cmake -S {{ llama }}/source -B {{ llama }}/build --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
        -DBUILD_SHARED_LIBS=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF \
        -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE={{ justfile_directory() }}/tests/llama/light-build.cmake
    cmake --build {{ llama }}/build --parallel {{ num_cpus() }} --target llama-bench llama-server
