//! The `tool-parser` interface over a table of dialects.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use crate::dialect::{Dialect, choose};
use crate::packed::{AsText, Request};
use crate::stream::{NOT_OPEN, Stream};
use crate::wit::bindings::exports::toolsift::parser::tool_parser;
use crate::wit::{Description, Event, FinishReason, Input, Output, Passed, Settings};

/// Makes this crate a parser component for a constant list of [`Dialect`]s.
///
/// The component takes the crate's version, and its name less any `toolsift-` prefix.
#[macro_export]
macro_rules! export {
    ($dialects:expr) => {
        #[doc(hidden)]
        pub struct ExportedParser;

        impl $crate::Component for ExportedParser {
            const NAME: &str = env!("CARGO_PKG_NAME");
            const VERSION: &str = env!("CARGO_PKG_VERSION");
            const DIALECTS: &[$crate::Dialect] = $dialects;
        }

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exports = $crate::Exports<ExportedParser>;
    $crate::wit::bindings::export!(Exports with_types_in $crate::wit::bindings);

            #[unsafe(export_name = "toolsift:parser/packed-streams@1.0.0#exchange")]
            unsafe extern "C" fn exchange(request: *mut u8, length: usize) -> *const [usize; 2] {
                // SAFETY: only the host calls this, by the canonical ABI.
                unsafe { $crate::exchange_lowered(request, length) }
            }
        };
    };
}

/// What [`export!`] implements.
pub trait Component {
    /// The crate's name.
    const NAME: &str;
    /// The crate's version.
    const VERSION: &str;
    /// The dialects it reads.
    const DIALECTS: &[Dialect];
}

/// The description of a component.
pub fn describe<C: Component>() -> Description {
    Description {
        name: C::NAME.strip_prefix("toolsift-").unwrap_or(C::NAME).into(),
        version: C::VERSION.into(),
        dialects: C::DIALECTS.iter().map(Dialect::describe).collect(),
        reasoning_styles: C::DIALECTS
            .first()
            .map(|dialect| dialect.interpreter.reasoning_styles())
            .unwrap_or_default(),
    }
}

/// The indexes of the added tokens that are one of the dialect's markers, or a part of one.
pub fn select_markers(
    dialects: &'static [Dialect],
    settings: &Settings,
    added_tokens: &[String],
) -> Result<Vec<u32>, String> {
    let dialect = choose(dialects, settings)?;
    let patterns = dialect.interpreter.markup(&dialect.rules, settings)?;
    // Vocabularies also add runs of whitespace and plain words, which mark nothing.
    let is_marker = |token: &str| {
        token.chars().count() > 2
            && token.contains(|character: char| "<[|".contains(character) || !character.is_ascii())
            && !token.contains(char::is_whitespace)
            && patterns.contains(&dialect.quirks.spelling(token, &patterns))
    };
    Ok((0..)
        .zip(added_tokens)
        .filter(|(_, token)| is_marker(token))
        .map(|(index, _)| index)
        .collect())
}

thread_local! {
    static STREAM: RefCell<Option<Stream>> = const { RefCell::new(None) };
}

/// An error record: its kind, the length of its text, and the text.
const NOT_OPEN_REPLY: &[u8] = b"\x08\x11\0\0\0no stream is open";

/// Answers a request of `wit/packed.wit` in this thread's stream, and calls `read` with the reply.
pub fn exchange<T>(request: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
    answer(
        Request::decode(request, |text| str::from_utf8(text).ok()),
        read,
    )
}

fn answer<T>(request: Option<Request<'_>>, read: impl FnOnce(&[u8]) -> T) -> T {
    STREAM.with_borrow_mut(|stream| match stream {
        Some(stream) => stream.exchange(request, read),
        None => read(NOT_OPEN_REPLY),
    })
}

/// `exchange` as the canonical ABI has it. The reply stays where it was written until the next
/// call, so there is nothing to free after this one.
///
/// # Safety
///
/// `request` must be `length` bytes from `cabi_realloc`, which this frees. Its input must be UTF-8.
#[doc(hidden)]
pub unsafe fn exchange_lowered(request: *mut u8, length: usize) -> *const [usize; 2] {
    thread_local! {
        static RETURN_AREA: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
    }
    // SAFETY: a list of bytes is allocated with exactly its length, and belongs to the callee.
    let request = unsafe { Vec::from_raw_parts(request, length, length) };
    // SAFETY: the host is trusted with this, as the canonical ABI trusts it with every string.
    let as_text: AsText = |text| Some(unsafe { str::from_utf8_unchecked(text) });
    RETURN_AREA.set(answer(Request::decode(&request, as_text), |reply| {
        [reply.as_ptr().expose_provenance(), reply.len()]
    }));
    RETURN_AREA.with(Cell::as_ptr)
}

#[doc(hidden)]
pub struct Exports<C>(PhantomData<C>);

fn push(
    passed: Option<Passed>,
    input: Input,
    finish: Option<FinishReason>,
) -> Result<Output, String> {
    STREAM.with_borrow_mut(|stream| stream.as_mut().ok_or(NOT_OPEN)?.push(passed, input, finish))
}

impl<C: Component> tool_parser::Guest for Exports<C> {
    fn describe() -> Description {
        describe::<C>()
    }

    fn select_markers(settings: Settings, added_tokens: Vec<String>) -> Result<Vec<u32>, String> {
        select_markers(C::DIALECTS, &settings, &added_tokens)
    }

    fn open(settings: Settings) -> Result<(), String> {
        Stream::open(C::DIALECTS, settings, STREAM.take()).map(|stream| STREAM.set(Some(stream)))
    }

    fn push(passed: Option<Passed>, input: Input) -> Result<Output, String> {
        push(passed, input, None)
    }

    fn finish(
        passed: Option<Passed>,
        input: Input,
        reason: FinishReason,
    ) -> Result<Vec<Event>, String> {
        push(passed, input, Some(reason)).map(|output| output.events)
    }
}
