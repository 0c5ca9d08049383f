//! The `tool-parser` interface over a table of dialects.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::exports::toolsift::parser::tool_parser::Guest;
use crate::wit::{Description, Event, FinishReason, Input, Output, Passed, Settings};
use crate::{Dialect, Stream};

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
    $crate::bindings::export!(Exports with_types_in $crate::bindings);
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

pub(crate) fn choose(
    dialects: &'static [Dialect],
    settings: &Settings,
) -> Result<&'static Dialect, String> {
    let dialect = dialects
        .iter()
        .find(|dialect| dialect.name == settings.dialect);
    dialect.ok_or_else(|| format!("no dialect is named `{}`", settings.dialect))
}

/// The indexes of the added tokens that are one of the dialect's markers, or a part of one.
pub fn select_markers(
    dialects: &'static [Dialect],
    settings: &Settings,
    added_tokens: &[String],
) -> Result<Vec<u32>, String> {
    let dialect = choose(dialects, settings)?;
    let patterns = dialect.interpreter.markup(dialect, settings)?;
    // Vocabularies also add runs of whitespace and plain words, which mark nothing.
    let is_marker = |token: &str| {
        token.chars().count() > 2
            && token.contains(|character: char| "<[|".contains(character) || !character.is_ascii())
            && !token.contains(char::is_whitespace)
            && patterns.contains(&dialect.quirks.spelling(token))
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

const NOT_OPEN: &str = "no stream is open";

#[doc(hidden)]
pub struct Exports<C>(PhantomData<C>);

impl<C: Component> Guest for Exports<C> {
    fn describe() -> Description {
        describe::<C>()
    }

    fn select_markers(settings: Settings, added_tokens: Vec<String>) -> Result<Vec<u32>, String> {
        select_markers(C::DIALECTS, &settings, &added_tokens)
    }

    fn open(settings: Settings) -> Result<(), String> {
        STREAM.set(None);
        Stream::open(C::DIALECTS, settings).map(|stream| STREAM.set(Some(stream)))
    }

    fn push(passed: Option<Passed>, input: Input) -> Result<Output, String> {
        STREAM.with_borrow_mut(|stream| stream.as_mut().ok_or(NOT_OPEN)?.push(passed, input))
    }

    fn finish(
        passed: Option<Passed>,
        input: Input,
        reason: FinishReason,
    ) -> Result<Vec<Event>, String> {
        STREAM.take().ok_or(NOT_OPEN)?.finish(passed, input, reason)
    }
}
