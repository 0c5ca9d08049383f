//! One lenient, streaming reader for JSON, Python literals and Gemma's values. It writes JSON.

mod members;
mod nested;
mod scalar;
pub mod slices;
mod string;

pub use members::Members;
pub use nested::literal;
pub(crate) use scalar::type_of;
pub use string::{escape_into, read_text};

use crate::grammar::Reading;
use crate::reader::SCALARS_END;
use crate::{ByteSet, Failure, Reader};

/// The deepest nesting of arrays and objects. A deeper value is unreadable.
pub const MAX_DEPTH: usize = 200;

/// A spelling of values.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// JSON, with its common slips mended.
    Json,
    /// Python literals. JSON's `true`, `false` and `null` are read too.
    Python,
    /// JSON where it is that, else a Python literal.
    JsonOrPython,
    /// Gemma's: bare keys, and strings between two of this marker.
    Gemma(&'static str),
}

impl Syntax {
    fn is_python(self) -> bool {
        matches!(self, Self::Python | Self::JsonOrPython)
    }

    /// Notes what is a slip in JSON, though other syntaxes allow it.
    fn note_slip(self, reader: &Reader, slip: &'static str) {
        if self == Self::Json {
            reader.mended(slip);
        }
    }
}

/// An array or object that is being read.
#[derive(Default)]
struct Open {
    close: u8,
    members: Members,
    has_comma: bool,
}

impl Open {
    fn new(close: u8) -> Self {
        Self {
            close,
            ..Self::default()
        }
    }
}

/// Reads one value and writes it to the arguments.
pub fn read_value(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    read(reader, syntax, false)
}

/// Reads an object and writes its members, without the braces.
pub fn read_members(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    read(reader, syntax, true)
}

/// Reads a call's arguments and writes their members: an object, a string that holds one, null or `[]`.
#[inline(never)]
pub fn read_arguments(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    Box::pin(async move {
        match reader.skip_space().await? {
            b'{' => read_members(reader, syntax).await,
            b'"' | b'\'' => nested::read_encoded_members(reader, syntax).await,
            _ => reader
                .tag(&["null", "None", "[ ]"])
                .await
                .map(|_| reader.mended("null or `[]` for no arguments")),
        }
    })
}

/// A future that is not boxed here is compiled again in each crate that awaits it.
#[inline(never)]
fn read(reader: &Reader, syntax: Syntax, members_only: bool) -> Reading<'_> {
    Box::pin(walk(reader, syntax, members_only))
}

async fn walk(reader: &Reader, syntax: Syntax, members_only: bool) -> Result<(), Failure> {
    let mut stack = Vec::new();
    if members_only {
        reader.expect(b'{').await?;
        reader.settle();
        stack.push(Open::new(b'}'));
    } else {
        start_value(reader, syntax, &mut stack).await?;
    }
    while let Some(open) = stack.last_mut() {
        open.members.end_value(reader);
        // Nothing is due before the next member's value, nor in a scalar.
        let key = if matches!(syntax, Syntax::Gemma(_)) {
            "{key}:"
        } else {
            "\"{key}\":"
        };
        let comma = if open.members.is_empty() { "" } else { "," };
        reader.foresee_until(
            [comma, if open.close == b'}' { key } else { "" }, ""],
            &SCALARS_END,
        );
        let mut next = reader.skip_space().await?;
        if !open.members.is_empty() && next != open.close {
            reader.expect(b',').await?;
            reader.settle();
            open.has_comma = true;
            next = reader.skip_space().await?;
            if next == open.close {
                syntax.note_slip(reader, "a trailing comma");
            }
        }
        if next == open.close {
            // `(1)` is not a tuple.
            if next == b')' && !open.members.is_empty() && !open.has_comma {
                return Err(Failure::Mismatch);
            }
            reader.advance(1);
            stack.pop();
            if !(members_only && stack.is_empty()) {
                reader.write(if next == b'}' { "}" } else { "]" });
            }
            continue;
        }
        if open.close == b'}' {
            let key = read_key(reader, syntax).await;
            open.members.key_or_cut(reader, key)?;
        } else {
            open.members.item(reader);
        }
        start_value(reader, syntax, &mut stack).await?;
    }
    Ok(())
}

/// Reads a string or a scalar whole, or opens an array or an object.
async fn start_value(
    reader: &Reader,
    syntax: Syntax,
    stack: &mut Vec<Open>,
) -> Result<(), Failure> {
    let close = match reader.skip_space().await? {
        b'{' => b'}',
        b'[' => b']',
        b'(' if syntax.is_python() => b')',
        _ => {
            return match string::open(reader, syntax).await? {
                Some(quote) => string::stream(reader, syntax, quote).await,
                None => scalar::read(reader, syntax).await,
            };
        }
    };
    if stack.len() == MAX_DEPTH {
        return Err(Failure::Mismatch);
    }
    reader.advance(1);
    reader.write(if close == b'}' { "{" } else { "[" });
    stack.push(Open::new(close));
    Ok(())
}

/// Reads a key and its colon. Nothing is settled.
pub async fn read_key(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    reader.skip_space().await?;
    let key = match string::open(reader, syntax).await? {
        Some(quote) => string::collect(reader, syntax, quote).await?,
        None => read_bare_key(reader, syntax).await?,
    };
    reader.expect(b':').await?;
    Ok(key)
}

async fn read_bare_key(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    const END: ByteSet = ByteSet::of(b":,{}<\"\n");
    let start = reader.position();
    let is_gemma = matches!(syntax, Syntax::Gemma(_));
    let end = END.and(if is_gemma { b"" } else { b" []()'" });
    reader.skip_until(&end).await?;
    let key = reader.since(start).trim_ascii_end().to_owned();
    if key.is_empty() || syntax.is_python() && !key.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Failure::Mismatch);
    }
    syntax.note_slip(reader, "a key without quotes");
    Ok(key)
}
