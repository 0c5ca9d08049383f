#!/usr/bin/env python3
"""Matches texts against GBNF with xgrammar, as vLLM and SGLang do. See llama_engine.cpp for the protocol."""

import sys

import xgrammar

compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1, cache_enabled=False)
for header in sys.stdin.buffer:
    kind, length = header.split()
    text = sys.stdin.buffer.read(int(length)).decode()
    if kind == b"grammar":
        matcher = xgrammar.GrammarMatcher(compiler.compile_grammar(text), terminate_without_stop_token=True)
        answer = True
    else:
        matcher.reset()
        answer = matcher.accept_string(text) and matcher.is_terminated()
    print("yes" if answer else "no", flush=True)
