//! Kimi K2's call, whose header is its id: `functions.NAME:N`.

use toolsift_sdk::grammar::{JsonObject, Markers, Named, Reading};
use toolsift_sdk::json::{self, Syntax};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::wit::Framing;
use toolsift_sdk::{Failure, Grammar, Reader};

const HEADER: Patterns = &["<|tool_call_begin|>{id}<|tool_call_argument_begin|>"];
const CLOSE: Patterns = &["<|tool_call_end|>"];
const USUAL: Named = Named::new(
    &["<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>"],
    &[&JsonObject],
    CLOSE,
);

pub struct KimiCall;

impl Grammar for KimiCall {
    fn markers(&self) -> Markers {
        Markers::new(HEADER, CLOSE)
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(async move {
            let id = reader.tag(HEADER).await?.detail;
            if is_number(&id) {
                return read_nameless(reader, &id).await;
            }
            let name = id
                .rsplit_once(':')
                .filter(|(_, count)| is_number(count))
                .map_or(&*id, |(name, _)| name);
            let name = name.strip_prefix("functions.").unwrap_or(name);
            USUAL.read_body(reader, name, Some(&id), true).await
        })
    }

    fn framing(&self) -> Option<Framing> {
        USUAL.framing()
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A header that is only a number names no tool. It has one reading if just one offered tool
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
        return Err(Failure::Mismatch);
    };
    reader.start_call(tool.name(), Some(id))?;
    reader.mended("a header with no tool name");
    reader.write(&members);
    reader.end_call();
    reader.close(CLOSE).await;
    Ok(())
}
