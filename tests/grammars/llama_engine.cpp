// Matches texts against GBNF with llama.cpp's own engine, for the tests of host/schema.
//
// Each record on standard input is a line such as "grammar 12" or "text 5", and then that many
// bytes. The answer is a line with "yes" or "no": whether the grammar loads, or the text matches it.

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "llama-grammar.h"
#include "llama-impl.h"
#include "llama-vocab.h"

// The engine is compiled without the rest of llama.cpp, and is given no vocabulary.
void llama_log_internal(ggml_log_level, const char * format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}
void ggml_abort(const char *, int, const char *, ...) { abort(); }
bool llama_vocab::is_eog(llama_token) const { abort(); }
const std::string & llama_vocab::token_to_piece(llama_token) const { abort(); }
int32_t llama_vocab::tokenize(const char *, int32_t, llama_token *, int32_t, bool, bool) const { abort(); }

static bool matches(const llama_grammar & start, const std::string & text) {
    llama_grammar grammar = start;
    try {
        llama_grammar_accept_str(grammar, text);
    } catch (const std::runtime_error &) {
        return false;
    }
    return std::any_of(grammar.stacks.begin(), grammar.stacks.end(), [](auto & stack) { return stack.empty(); });
}

int main() {
    llama_grammar * grammar = nullptr;
    std::string kind;
    size_t length;
    while (std::cin >> kind >> length) {
        std::string text(length, ' ');
        std::cin.ignore().read(text.data(), length);
        if (kind == "grammar") {
            llama_grammar_free_impl(grammar);
            grammar = llama_grammar_init_impl(nullptr, text.c_str(), "root", false, nullptr, 0, nullptr, 0);
        }
        const bool answer = grammar && (kind == "grammar" || matches(*grammar, text));
        std::cout << (answer ? "yes" : "no") << std::endl;
    }
}
