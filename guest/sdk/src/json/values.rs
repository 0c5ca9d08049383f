//! Values, and the arrays and objects that hold them.

use super::gemma::{self, Container};
use super::members::Members;
use super::syntax::Syntax;
use super::{scalar, string};
use crate::byte_set::ByteSet;
use crate::failure::{Failure, Reading};
use crate::hold::SCALARS_END;
use crate::json_text::MAX_DEPTH;
use crate::reader::Reader;

/// An array or object that is being read.
#[derive(Default)]
struct Open {
    close: u8,
    has_keys: bool,
    members: Members,
    has_comma: bool,
}

impl Open {
    fn new(close: u8, has_keys: bool) -> Self {
        Self {
            close,
            has_keys,
            ..Self::default()
        }
    }

    /// Nothing is due before the next member's value, nor in a scalar.
    fn anticipate(&self, reader: &Reader, syntax: Syntax) {
        let comma = if self.members.is_empty() { "" } else { "," };
        let key = match (self.has_keys, syntax) {
            (false, _) => "",
            (true, Syntax::Gemma(_)) => "{key}:",
            (true, _) => "\"{key}\":",
        };
        reader.anticipate_until(&[comma, key], &SCALARS_END);
    }
}

/// Reads one value and writes it to the arguments.
pub fn read_value(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    read(reader, syntax, None)
}

/// Reads an object and writes its members, without the braces.
pub fn read_members(reader: &Reader, syntax: Syntax) -> Reading<'_> {
    read(reader, syntax, Some(*b"{}"))
}

/// As [`read_members`], for an object in other `brackets`.
pub(crate) fn read_members_in(reader: &Reader, syntax: Syntax, brackets: [u8; 2]) -> Reading<'_> {
    read(reader, syntax, Some(brackets))
}

/// A future that is not boxed here is compiled again in each crate that awaits it.
#[inline(never)]
fn read(reader: &Reader, syntax: Syntax, members_in: Option<[u8; 2]>) -> Reading<'_> {
    Box::pin(walk(reader, syntax, members_in))
}

async fn walk(reader: &Reader, syntax: Syntax, members_in: Option<[u8; 2]>) -> Result<(), Failure> {
    let mut stack = Vec::new();
    if let Some([open, close]) = members_in {
        reader.expect(open).await?;
        reader.settle();
        stack.push(Open::new(close, true));
    }
    loop {
        if let Some(open) = stack.last_mut()
            && !start_member(reader, syntax, open).await?
        {
            let bracket = if open.has_keys { "}" } else { "]" };
            stack.pop();
            if members_in.is_none() || !stack.is_empty() {
                reader.write(bracket);
            }
            match stack.is_empty() {
                true => return Ok(()),
                false => continue,
            }
        }
        let (bracket, open) = match reader.skip_space().await {
            Ok(b'{') => ("{", Open::new(b'}', true)),
            Ok(b'[') => ("[", Open::new(b']', false)),
            Ok(b'(') if syntax.is_python() => ("[", Open::new(b')', false)),
            Ok(_) => {
                read_plain_value(reader, syntax, stack.last()).await?;
                match stack.is_empty() {
                    true => return Ok(()),
                    false => continue,
                }
            }
            Err(cut) => {
                reader.expected("a value");
                return Err(cut);
            }
        };
        if stack.len() == MAX_DEPTH {
            return Err(reader.expected("a value nested at most 200 deep"));
        }
        reader.advance(1);
        reader.write(bracket);
        stack.push(open);
    }
}

/// Reads up to the next value in `open`. False if its closing bracket came instead.
async fn start_member(reader: &Reader, syntax: Syntax, open: &mut Open) -> Result<bool, Failure> {
    open.members.end_value(reader);
    open.anticipate(reader, syntax);
    let mut next = reader.skip_space().await;
    if !open.members.is_empty() && next != Ok(open.close) {
        if next != Ok(b',') {
            reader.note_expected_byte(b',');
            reader.note_expected_byte(open.close);
            return next.and(Err(Failure::Mismatch));
        }
        reader.advance(1);
        reader.settle();
        open.has_comma = true;
        next = reader.skip_space().await;
        if next == Ok(open.close) {
            syntax.note_slip(reader, "dropped a trailing comma");
        }
    }
    if next? == open.close {
        // `(1)` is not a tuple.
        if open.close == b')' && !open.has_keys && !open.members.is_empty() && !open.has_comma {
            reader.note_expected_byte(b',');
            return Err(Failure::Mismatch);
        }
        reader.advance(1);
        return Ok(false);
    }
    if open.has_keys {
        let start = reader.position();
        let key = read_key(reader, syntax).await;
        open.members.key_or_cut(reader, start, key)?;
    } else {
        open.members.item(reader);
    }
    Ok(true)
}

/// Reads a string or a scalar.
async fn read_plain_value(
    reader: &Reader,
    syntax: Syntax,
    around: Option<&Open>,
) -> Result<(), Failure> {
    if let (Syntax::Gemma(mark), Some(open)) = (syntax, around)
        && !matches!(reader.next_byte(), Some(b'"' | b'\''))
    {
        let container = Container {
            mark,
            close: open.close,
            members: open.has_keys.then_some(&open.members),
        };
        return gemma::read_value(reader, container).await;
    }
    match string::open(reader, syntax).await? {
        Some(quote) => string::stream(reader, syntax, quote).await,
        None => scalar::read(reader, syntax).await,
    }
}

/// Reads a key and its colon. Nothing is settled.
pub async fn read_key(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    reader.skip_space().await?;
    let key = match string::plain_text(reader, syntax) {
        Some(key) => key,
        None => Box::pin(read_unusual_key(reader, syntax)).await?,
    };
    if matches!(syntax, Syntax::Gemma(_)) && reader.next_byte() == Some(b'=') {
        reader.mended("read `=` as `:`");
        reader.advance(1);
    } else {
        reader.expect(b':').await?;
    }
    Ok(key)
}

async fn read_unusual_key(reader: &Reader, syntax: Syntax) -> Result<String, Failure> {
    const END: ByteSet = ByteSet::of(b":,{}[]()<\"'=\n");
    if let Some(quote) = string::open(reader, syntax).await? {
        return string::collect(reader, syntax, quote).await;
    }
    let start = reader.position();
    let may_hold_spaces = matches!(syntax, Syntax::Gemma(_));
    let end = END.and(if may_hold_spaces { b"" } else { b" " });
    reader.skip_until(&end).await?;
    let key = reader.with_since(start, |key| key.trim_ascii_end().to_owned());
    if key.is_empty() || syntax.is_python() && !key.bytes().all(|byte| byte.is_ascii_digit()) {
        reader.rewind(start);
        return Err(reader.expected("a key"));
    }
    syntax.note_slip(reader, "put a key in quotes");
    Ok(key)
}
