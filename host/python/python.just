# Imported by the root justfile.

python_tools := cache / "python-tools/bin"
python_tests := "pytest -p no:cacheprovider"

# Build the Python package into `dist/`.
wheel: setup python-tools
    rm -f dist/toolsift-*.whl
    CARGO={{ justfile_directory() }}/host/python/cargo-with-cli.sh \
        {{ python_tools }}/maturin build --release --manifest-path host/python/Cargo.toml --out dist

# Install the wheel in a new environment, test it and check its types.
[group('test')]
test-python *flags: wheel
    {{ python_tools }}/uv venv --quiet --clear {{ cache }}/python-test-venv
    {{ python_tools }}/uv pip install --quiet --python {{ cache }}/python-test-venv dist/toolsift-*.whl --requirement tests/python/requirements/package.txt
    {{ cache }}/python-test-venv/bin/{{ python_tests }} tests/python/package {{ flags }}
    cd host/python && {{ cache }}/python-test-venv/bin/mypy --cache-dir {{ cache }}/mypy
    cd host/python && {{ cache }}/python-test-venv/bin/stubtest --mypy-config-file pyproject.toml --concise toolsift._native

# Test the wheel with vLLM's and SGLang's own classes, and with transformers. It installs 15 GB. Not part of `test`.
[group('test')]
test-python-engines *flags: (engine-venv "vllm") (engine-venv "sglang")
    {{ cache }}/official-vllm-venv/bin/{{ python_tests }} tests/python/engines/test_{vllm,transformers}.py {{ flags }}
    {{ cache }}/official-sglang-venv/bin/{{ python_tests }} tests/python/engines/test_sglang.py {{ flags }}

# Run the `openai` client against a real vLLM with the plugin. `venv` has a vLLM that can generate here. Not part of `test`.
[group('test')]
test-vllm-plugin venv *flags: wheel clients-venv
    {{ python_tools }}/uv pip install --quiet --reinstall --python {{ venv }} dist/toolsift-*.whl
    VLLM={{ venv }}/bin/vllm {{ clients }}/{{ python_tests }} tests/python/engines/test_vllm_server.py {{ flags }}

# Install the package from git in a new environment, and run its tests. Not part of `test`.
[group('test')]
test-python-install: setup
    python3 -m venv --clear {{ cache }}/python-git-venv
    {{ cache }}/python-git-venv/bin/pip install --quiet --requirement tests/python/requirements/package.txt \
        "git+file://{{ justfile_directory() }}@$(git rev-parse HEAD)#subdirectory=host/python"
    {{ cache }}/python-git-venv/bin/{{ python_tests }} tests/python/package

# Race the Python package against vLLM's parsers, and its rendering against transformers and `renderers`.
[group('bench')]
bench-python *filter: bench-programs (engine-venv "vllm")
    {{ examples }}/parser-bench workloads | {{ cache }}/official-vllm-venv/bin/python tests/bench/python/parsing.py {{ filter }}
    {{ cache }}/official-vllm-venv/bin/python tests/bench/python/rendering.py

[private]
python-tools:
    [ -x {{ python_tools }}/python ] || python3 -m venv {{ parent_directory(python_tools) }}
    {{ python_tools }}/pip install --quiet --disable-pip-version-check --requirement tests/python/requirements/tools.txt

# SGLang names a GPU kernel that is not on PyPI. Its parsers do not need it.
[private]
engine-venv engine: wheel
    {{ python_tools }}/uv venv --quiet --allow-existing {{ cache }}/official-{{ engine }}-venv
    {{ python_tools }}/uv pip install --quiet --python {{ cache }}/official-{{ engine }}-venv --reinstall-package toolsift \
        --excludes <(echo sgl-fa3) --requirement tests/python/requirements/{{ engine }}.txt dist/toolsift-*.whl
