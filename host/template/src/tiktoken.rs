//! Vocabularies in tiktoken's form, rewritten as the `tokenizer.json` that encodes alike: Kimi's
//! `tiktoken.model`, and Mistral's `tekken.json`.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use toolsift_api::Error;

use crate::files::{ModelFiles, read, read_json};

/// The files that stand in for a `tokenizer.json`.
pub(crate) const FILES: [&str; 2] = ["tiktoken.model", "tekken.json"];

/// The token that ends a turn in every `tekken.json`.
pub(crate) const TEKKEN_END: &str = "</s>";

/// The special tokens of a `tekken.json` that does not list its own.
const TEKKEN_V7_TOKENS: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] \
    [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] \
    [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]";

/// How many ids follow the ranks of a `tiktoken.model`, named or not.
const KIMI_SPECIAL_TOKENS: usize = 256;

/// A vocabulary of byte strings, in which a lower rank merges first.
struct Ranked {
    /// In the order of their ranks, in Base64.
    tokens: Vec<String>,
    /// The id of rank 0.
    first_id: usize,
    pattern: String,
    added_tokens: Vec<Value>,
}

/// The `tokenizer.json` for whichever of [`FILES`] the model has.
pub(crate) fn tokenizer_json(files: &ModelFiles) -> Result<String, Error> {
    let [tiktoken, tekken] = FILES;
    let (name, ranked) = match (read(files, tiktoken), read(files, tekken)) {
        (Some(text), _) => (
            tiktoken,
            kimi(text, &read_json(files, "tokenizer_config.json")?),
        ),
        (_, Some(text)) => (tekken, mistral(text)),
        _ => {
            return Err(Error::Model(format!(
                "the model has no tokenizer.json, {tiktoken} or {tekken}"
            )));
        }
    };
    let json = ranked.and_then(Ranked::into_json);
    json.map_err(|cause| Error::Model(format!("{name}: {cause}")))
}

fn kimi(text: &str, config: &Value) -> Result<Ranked, String> {
    let mut tokens = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        match line.split_once(' ') {
            Some((token, rank)) if rank.parse() == Ok(tokens.len()) => tokens.push(token.into()),
            _ => return Err(format!("expected a token and the rank {}", tokens.len())),
        }
    }
    let added = |id: usize| {
        let entry = &config["added_tokens_decoder"][id.to_string()];
        let reserved = format!("<|reserved_token_{id}|>");
        added_token(
            id,
            entry["content"].as_str().unwrap_or(&reserved),
            entry["special"] != false,
        )
    };
    Ok(Ranked {
        added_tokens: (tokens.len()..)
            .take(KIMI_SPECIAL_TOKENS)
            .map(added)
            .collect(),
        tokens,
        first_id: 0,
        pattern: kimi_pattern(),
    })
}

/// The file has no pattern: that is in the checkpoint's code, and all of Kimi's share it.
fn kimi_pattern() -> String {
    let upper = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]";
    let lower = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]";
    let word =
        |letters: String| format!(r"[^\r\n\p{{L}}\p{{N}}]?{letters}(?i:'s|'t|'re|'ve|'m|'ll|'d)?");
    let words = [format!("{upper}*{lower}+"), format!("{upper}+{lower}*")]
        .map(word)
        .join("|");
    let rest = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    format!(r"[\p{{Han}}]+|{words}|{rest}")
}

fn mistral(text: &str) -> Result<Ranked, String> {
    #[derive(Deserialize)]
    struct File {
        config: Config,
        vocab: Vec<Ordinary>,
        special_tokens: Option<Vec<Special>>,
    }
    #[derive(Deserialize)]
    struct Config {
        pattern: String,
        default_vocab_size: usize,
        default_num_special_tokens: u16,
    }
    #[derive(Deserialize)]
    struct Ordinary {
        token_bytes: String,
    }
    #[derive(Deserialize)]
    struct Special {
        token_str: String,
    }

    let file: File = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let first_id = usize::from(file.config.default_num_special_tokens);
    let named: Vec<String> = match file.special_tokens {
        Some(listed) => listed.into_iter().map(|token| token.token_str).collect(),
        None => TEKKEN_V7_TOKENS.split(' ').map(String::from).collect(),
    };
    let added = |id: usize| {
        added_token(
            id,
            named.get(id).unwrap_or(&format!("<SPECIAL_{id}>")),
            true,
        )
    };
    let used = file
        .vocab
        .into_iter()
        .take(file.config.default_vocab_size.saturating_sub(first_id));
    Ok(Ranked {
        tokens: used.map(|token| token.token_bytes).collect(),
        first_id,
        pattern: file.config.pattern,
        added_tokens: (0..first_id).map(added).collect(),
    })
}

fn added_token(id: usize, content: &str, special: bool) -> Value {
    json!({
        "id": id, "content": content, "special": special,
        "normalized": false, "single_word": false, "lstrip": false, "rstrip": false,
    })
}

impl Ranked {
    fn into_json(self) -> Result<String, String> {
        let decoded = self
            .tokens
            .iter()
            .map(|token| BASE64_STANDARD.decode(token));
        let tokens: Vec<Vec<u8>> = decoded
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())?;
        let ranks: HashMap<&[u8], usize> = tokens.iter().map(Vec::as_slice).zip(0..).collect();
        let alphabet = byte_level_alphabet();
        let spell =
            |bytes: &[u8]| String::from_iter(bytes.iter().map(|&byte| alphabet[usize::from(byte)]));

        // tiktoken joins any two neighbours that make a token, so each way to cut one in two is a merge.
        let mut merges = Vec::new();
        for token in &tokens {
            let cuts = (1..token.len()).map(|cut| token.split_at(cut));
            let pairs =
                cuts.filter(|(left, right)| ranks.contains_key(left) && ranks.contains_key(right));
            merges.extend(pairs.map(|(left, right)| [spell(left), spell(right)]));
        }
        let ordinary = tokens
            .iter()
            .zip(self.first_id..)
            .map(|(token, id)| (spell(token), json!(id)));
        let leading = self.added_tokens.iter().take(self.first_id);
        let leading = leading
            .filter_map(|token| Some((token["content"].as_str()?.into(), token["id"].clone())));
        let vocab: Value = leading.chain(ordinary).collect();
        let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
        let split = json!({"type": "Split", "pattern": {"Regex": self.pattern}, "behavior": "Isolated", "invert": false});
        let tokenizer = json!({
            "version": "1.0",
            "added_tokens": self.added_tokens,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
            "decoder": byte_level,
            "model": {"type": "BPE", "ignore_merges": true, "vocab": vocab, "merges": merges},
        });
        Ok(tokenizer.to_string())
    }
}

/// The character for each byte: itself if it is printable, and otherwise the next one from U+0100.
fn byte_level_alphabet() -> Vec<char> {
    let mut stand_ins = '\u{100}'..;
    let character = |byte: u8| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE.. => Some(char::from(byte)),
        _ => stand_ins.next(),
    };
    (0..=u8::MAX).filter_map(character).collect()
}
