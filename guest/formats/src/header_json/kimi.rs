//! Kimi K2's call, whose header is its id: `functions.NAME:N`.

use toolsift_sdk::grammar::{JsonObject, Markers, Named, Reading};
use toolsift_sdk::json::{self, Members, Syntax};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::wit::Framing;
use toolsift_sdk::{Failure, Grammar, Reader, Tool};

const HEADER: Patterns = &["<|tool_call_begin|>{id}<|tool_call_argument_begin|>"];
const CLOSE: Patterns = &["<|tool_call_end|>"];
const USUAL: Named = Named::new(
    &["<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>"],
    &[&JsonObject],
    CLOSE,
);

/// The words that ids of various servers start with, the longer of two alike first.
const ID_WORDS: [&str; 6] = ["functions", "function", "chatcmpl", "toolu", "tool", "call"];

pub struct KimiCall;

impl Grammar for KimiCall {
    fn markers(&self) -> Markers {
        Markers::new(HEADER, CLOSE).around(USUAL.markers())
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let id = reader.tag(HEADER).await?.detail;
            let counted = id.rsplit_once(':').filter(|(_, count)| is_number(count));
            let name = counted.map_or(&*id, |(name, _)| name);
            let name = name.strip_prefix("functions.").unwrap_or(name);
            let is_mangled = match reader.tools() {
                [] => is_number(&id),
                _ => reader.offered(name).is_none(),
            };
            if !is_mangled {
                return USUAL.read_body(reader, name, Some(&id), true).await;
            }
            if let Some(tool) = tool_named_in(reader, &id) {
                reader.mended("took the tool's name out of a mangled id");
                USUAL.read_body(reader, tool.name(), Some(&id), true).await
            } else if counted.is_none() && is_only_id(&id) {
                Box::pin(read_nameless(reader, &id)).await
            } else {
                USUAL.read_body(reader, name, Some(&id), true).await
            }
        })
    }

    fn framing(&self) -> Option<Framing> {
        USUAL.framing()
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `id` without the words and marks that ids start with.
fn without_prefix(mut id: &str) -> &str {
    loop {
        id = id.trim_start_matches(|mark: char| mark.is_ascii_punctuation());
        match ID_WORDS.iter().find_map(|word| id.strip_prefix(word)) {
            Some(rest) => id = rest,
            None => return id,
        }
    }
}

/// Whether `text` is an id and no name: the usual words or none, and then a counter or a random part.
fn is_only_id(text: &str) -> bool {
    let rest = without_prefix(text);
    is_counter(rest) || rest.len() < text.len() && rest.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_counter(text: &str) -> bool {
    let mut parts = text.split(|mark: char| mark.is_ascii_punctuation());
    parts.all(|part| part.is_empty() || part.bytes().any(|byte| byte.is_ascii_digit()))
}

/// The offered tool whose name is all that `id` holds besides its prefix and its counter. Clients
/// strip ids of their punctuation, and the model copies them.
fn tool_named_in<'a>(reader: &'a Reader, id: &str) -> Option<&'a Tool> {
    let is_named = |tool: &&Tool| {
        id.match_indices(tool.name()).any(|(start, name)| {
            let after = &id[start + name.len()..];
            without_prefix(&id[..start]).is_empty()
                && !after.starts_with(|next: char| next.is_ascii_alphabetic())
                && is_counter(after)
        })
    };
    let named = reader.tools().iter().filter(is_named);
    named.max_by_key(|tool| tool.name().len())
}

/// A header that is only an id names no tool. It has one reading if just one offered tool
/// declares every argument.
async fn read_nameless(reader: &Reader, id: &str) -> Result<(), Failure> {
    let members = reader
        .capture(json::read_arguments(reader, Syntax::Json))
        .await?;
    let arguments = format!("{{{members}}}");
    let mut fitting = reader
        .tools()
        .iter()
        .filter(|tool| match members.is_empty() {
            true => tool.takes_no_arguments(),
            false => json::slices::members(&arguments).all(|(key, _)| tool.declares(&key)),
        });
    let (Some(tool), None) = (fitting.next(), fitting.next()) else {
        return Err(reader.expected("arguments that fit just one offered tool"));
    };
    reader.start_call(tool.name(), Some(id))?;
    reader.mended("took the one tool that the keys fit, as the header names none");
    Members::default().write_captured(reader, &members);
    reader.end_call();
    if !reader.close(CLOSE).await {
        reader.missed_closer(CLOSE);
    }
    Ok(())
}
