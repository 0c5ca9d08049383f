# Imported by the root justfile.

web_target := target / "web"
guest_target := target / "guest"
browser_wasm := "--locked --target wasm32-unknown-unknown --target-dir " + quote(web_target)
browser_modules := web_target / "wasm32-unknown-unknown"
bindgen := "cargo run --quiet --locked --profile tool --target-dir " + quote(web_target) + " -p toolsift-web-bindgen --"
test_settings := "TOOLSIFT=" + quote(toolsift) + " CARGO_TARGET_DIR=" + quote(guest_target)

# Build the playground and serve it.
[working-directory('web')]
web: web-build
    npx vite preview playground

# Build the npm package in web/package, and the playground in web/playground/dist.
[working-directory('web')]
web-build: web-package
    npx vite build playground --logLevel warn

# Lint the web code, and test it in Node, Chromium and Firefox. `just test-setup` installs the browsers.
[working-directory('web')]
test-web: build web-build web-lint
    {{ test_settings }} node --test --test-concurrency=1 tests/*.test.ts

# Measure parsing in Chromium: the time for a token, the first parse and the downloads.
[working-directory('web')]
bench-web: bench-programs web-package
    {{ quote(examples / "parser-bench") }} workloads | node tests/bench.ts

# Make a real tool call with the default model in the playground. It takes many minutes without a GPU.
[working-directory('web')]
web-granite: build web-build
    {{ test_settings }} node tests/granite.ts

# Test the chat view and every architecture in Chromium, whose software adapter is too slow for `just test`.
[working-directory('web')]
test-web-slow: build web-build
    {{ test_settings }} node --test --test-concurrency=1 tests/slow/*.test.ts

[private]
[working-directory('web')]
web-tools:
    npm ci --no-audit --no-fund

# Each module is built alone, since cargo would merge the features of their dependencies.
[private]
[working-directory('web')]
web-modules: setup
    cd ../guest && cargo build --release --locked --target wasm32-wasip2 --target-dir {{ quote(guest_target) }}
    cargo build {{ browser_wasm }} --release -p toolsift-web-parse
    cargo build {{ browser_wasm }} --release -p toolsift-web-extras
    cargo build {{ browser_wasm }} --profile chat -p toolsift-web-chat
    rm -rf package/generated
    {{ bindgen }} {{ quote(browser_modules / "release/toolsift_web_parse.wasm") }} package/generated parse
    {{ bindgen }} {{ quote(browser_modules / "release/toolsift_web_extras.wasm") }} package/generated extras
    {{ bindgen }} {{ quote(browser_modules / "chat/toolsift_web_chat.wasm") }} package/generated chat

[private]
[working-directory('web')]
web-package: web-tools web-modules
    rm -rf package/dist
    node scripts/generate.ts {{ quote(guest_target / "wasm32-wasip2/release") }}
    npx tsc -p package
    node scripts/bundle.ts
    cp ../LICENSE-* package

# `cargo clippy` would check burn anew. As the wrapper of a build, clippy reuses what is built.
[private]
[working-directory('web')]
web-lint $RUSTC_WORKSPACE_WRAPPER="clippy-driver" $CLIPPY_ARGS="-Dwarnings":
    cargo fmt --check
    cargo build {{ browser_wasm }} --profile chat -p toolsift-web-chat -p toolsift-web-parse -p toolsift-web-extras
    cargo build --locked --profile tool --target-dir {{ quote(web_target) }} -p toolsift-web-bindgen
    for project in scripts playground tests; do npx tsc -p $project; done
    npx oxlint --deny-warnings
    npx prettier --check --log-level warn .
