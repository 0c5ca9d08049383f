//! Whether the markup inside an unquoted value ends it, or is part of it.

use super::value::Value;
use crate::byte_set::ByteSet;
use crate::failure::Failure;
use crate::json::{Members, StillDue};
use crate::matcher::common_prefix;
use crate::pattern::{self, Patterns, Start, usual};
use crate::reader::{Reader, Suspicion};
use crate::stops::Stops;
use crate::types::Types;

/// The most closing tags that end a call: its own, its wrapper's and a section's.
const MAX_CLOSING_TAGS: usize = 3;
/// A tag that shares this many bytes with the start of the closing tag may be a slip for it.
const LIKENESS_BYTES: usize = 5;

pub(super) enum Ending {
    /// By its closing tag, which has been read.
    Closed,
    /// By markup that is yet to be read.
    Unclosed,
    /// Not yet: its opening tag came again, and has been read.
    RepeatedOpener,
    /// It has ended, and part of its closing tag has gone out as its text.
    Unreadable,
}

/// The tags that matter inside a value. `Surroundings` explains each.
pub(super) struct Tags<'a> {
    pub(super) close: Patterns,
    pub(super) next: &'a [&'static str],
    pub(super) call_close: &'a [&'static str],
    pub(super) open: Patterns,
    pub(super) given: Option<(&'a str, &'a Members)>,
}

/// What the text of a value has shown so far.
pub(super) struct Watch {
    start: usize,
    /// How many elements of the value's own kind, and how many calls, the text itself has opened.
    open_elements: usize,
    open_calls: usize,
    /// A look ahead has shown that the value goes on up to here.
    text_until: usize,
    /// Keys that are text inside the value, since the call gives them after it.
    later_keys: Vec<String>,
}

impl Watch {
    pub(super) fn new(reader: &Reader) -> Self {
        Self {
            start: reader.position(),
            open_elements: 0,
            open_calls: 0,
            text_until: 0,
            later_keys: Vec::new(),
        }
    }
}

/// What a look ahead comes to first.
#[derive(PartialEq)]
enum Ahead {
    Closer,
    NextCall,
    End,
}

impl Tags<'_> {
    /// The name in the closing tag, if that is like XML's.
    fn element(&self) -> Option<&'static str> {
        let close = usual(self.close).trim_ascii();
        close.strip_prefix("</")?.strip_suffix('>')
    }

    /// The types that the tool's schema gives the value.
    pub(super) fn declared_types(&self, reader: &Reader) -> Option<Types> {
        let (key, given) = self.given?;
        reader
            .tool()
            .filter(|_| given.are_arguments())?
            .declared_types(key)
    }

    pub(super) fn stops(&self, reader: &Reader) -> Stops {
        let stops = Stops::NONE.and_starts(self.close);
        match self.given {
            Some(_) => stops.or(reader.lexicon.tag_starts),
            None => stops,
        }
    }

    /// Anticipates the markup that probably ends the value, after the rest of a scalar if it
    /// `is_scalar`. Nothing is due before another string starts, or the call ends.
    pub(super) fn anticipate(&self, reader: &Reader, is_scalar: bool) {
        const SCALAR: &str = "{type}";
        let (open, close) = (usual(self.open), usual(self.close));
        let call_close = self.call_close.first().copied().unwrap_or_default();
        let patterns: &[&str] = match self.given.and_then(|(_, given)| given.still_due(reader)) {
            Some(StillDue::Nothing) => &[SCALAR, close, call_close],
            Some(StillDue::OneScalar) => &[SCALAR, close, open, SCALAR, close, call_close],
            None => &[SCALAR, close, open],
        };
        reader.anticipate(&patterns[usize::from(!is_scalar)..]);
    }

    /// A quick test: false only if nothing that [`ending`](Self::ending) looks for starts `text`.
    pub(super) fn may_start(&self, reader: &Reader, text: &[u8]) -> bool {
        let any = |patterns: &[&str]| patterns.iter().any(|tag| pattern::may_start(text, tag));
        let agrees =
            |start: &[u8], text: &[u8]| common_prefix(start, text) == start.len().min(text.len());
        if any(self.close) {
            return true;
        }
        let Some((key, _)) = self.given else {
            return false;
        };
        let element = self.element().unwrap_or_default().as_bytes();
        let likeness = &element[..element.len().min(LIKENESS_BYTES - 2)];
        match text {
            [b'<', b'/', name @ ..] if agrees(likeness, name) || agrees(key.as_bytes(), name) => {
                true
            }
            [b'<', name @ ..] if agrees(likeness, name) => true,
            _ => {
                any(self.open)
                    || agrees(pattern::first_tag(usual(self.close)).as_bytes(), text)
                    || any(self.call_close)
                    || any(reader.attempt.wrapper_closers.get())
                    || any(&reader.lexicon.headers)
            }
        }
    }

    /// Whether `value` ends at the position. If it does not, the position is unchanged.
    pub(super) async fn ending(
        &self,
        reader: &Reader,
        value: &Value<'_>,
        watch: &mut Watch,
    ) -> Option<Ending> {
        let start = reader.position();
        // With much of the markup here already, there will be no wait to promise anything for.
        if reader.available() < usual(self.close).len() + usual(self.open).len() {
            self.anticipate(reader, false);
        }
        let has_closer = reader.skip_tag_here(self.close).await.is_ok();
        if has_closer && self.markup_follows(reader).await {
            return Some(Ending::Closed);
        }
        let ending = match has_closer {
            true => Box::pin(self.after_unconfirmed_closer(reader, value, watch, start)).await,
            false if self.given.is_some() => Box::pin(self.without_closer(reader, watch)).await,
            false => None,
        };
        if matches!(ending, None | Some(Ending::Unclosed)) {
            reader.rewind(start);
        }
        ending
    }

    /// Whether the next argument, the end of the call or the end of the input follows.
    async fn markup_follows(&self, reader: &Reader) -> bool {
        const NO: Result<usize, Failure> = Err(Failure::Mismatch);
        reader.sees(self.next).await != NO
            || reader.sees(self.call_close).await != NO
            || reader.sees_start(self.open).await != NO
            || self.given.is_some() && reader.sees(reader.attempt.wrapper_closers.get()).await != NO
    }

    async fn after_unconfirmed_closer(
        &self,
        reader: &Reader,
        value: &Value<'_>,
        watch: &mut Watch,
        start: usize,
    ) -> Option<Ending> {
        if let Some(fewer) = watch.open_elements.checked_sub(1) {
            watch.open_elements = fewer;
            return None;
        }
        // After a space it is a word in a sentence, and a line break is no tag to get wrong.
        let is_line_end = matches!(pattern::start(usual(self.close)), Start::LineEnd);
        if reader.input.byte_before(start) == b' ' || is_line_end || self.given.is_none() {
            return None;
        }
        let end = reader.position();
        if reader.skip_tag(self.close).await.is_ok() && self.markup_follows(reader).await {
            reader.mended_markup("dropped a value's repeated closing tag");
            return Some(Ending::Closed);
        }
        reader.rewind(end);
        // Any more text would make a string of what must be none.
        let declared = self.declared_types(reader);
        if declared.is_some_and(|types| !types.allows(Types::STRING)) && value.is_literal() {
            return Some(Ending::Closed);
        }
        reader.suspect(Suspicion::Tag).await;
        None
    }

    async fn without_closer(&self, reader: &Reader, watch: &mut Watch) -> Option<Ending> {
        let start = reader.position();
        let is_word = reader.previous_byte() == b' ';
        if start == watch.start && self.repeats_opener(reader).await {
            reader.mended_markup("dropped a value's repeated opening tag");
            return Some(Ending::RepeatedOpener);
        }
        reader.rewind(start);
        if start >= watch.text_until {
            let is_unclosed = self.opens_other_argument(reader, watch).await || {
                reader.rewind(start);
                self.closes_call(reader, watch).await
            };
            reader.rewind(start);
            let has_several_tags = pattern::split_last_tag(usual(self.close)).is_some();
            if is_unclosed
                && has_several_tags
                && start > watch.start
                && reader.previous_byte() == b'>'
            {
                return Some(Ending::Unreadable);
            } else if is_unclosed {
                reader.mended_markup("added a value's closing tag");
                return Some(Ending::Unclosed);
            }
            if !is_word && watch.open_elements == 0 && self.is_misspelt_closer(reader, watch).await
            {
                reader.mended_markup("read a misspelt tag as the value's closing tag");
                return Some(Ending::Closed);
            }
            reader.rewind(start);
        }
        watch.open_calls += usize::from(reader.sees(&reader.lexicon.headers).await.is_ok());
        watch.open_elements += usize::from(self.opens_element(reader).await);
        None
    }

    /// Whether an element of the value's own kind opens here.
    async fn opens_element(&self, reader: &Reader) -> bool {
        let Some(element) = self.element() else {
            return reader.skip_tag_here(self.open).await.is_ok();
        };
        reader.advance_character() == Some('<')
            && reader.skip_tag_here(&[element]).await.is_ok()
            && matches!(reader.peek().await, Ok(b'>' | b' ' | b'='))
    }

    /// Reads the value's opening tag again, unless the value goes on to close what that opens.
    async fn repeats_opener(&self, reader: &Reader) -> bool {
        let last_tag = pattern::split_last_tag(usual(self.open)).map(|(_, last)| last);
        let is_repeated = match reader.tag_here(self.open).await {
            Ok(tag) => self.given.is_some_and(|(key, _)| tag.name == key),
            Err(_) => {
                let last_tag = last_tag.filter(|tag| pattern::head(tag) == *tag);
                reader.skip_tag_here(last_tag.as_slice()).await.is_ok()
            }
        };
        let end = reader.position();
        let is_markup = is_repeated
            && reader.peek().await != Ok(b' ')
            && self.look_ahead(reader).await == Ahead::Closer
            && self.markup_follows(reader).await;
        reader.rewind(end);
        is_markup
    }

    /// Whether a declared argument opens here, which the call does not give anywhere else.
    async fn opens_other_argument(&self, reader: &Reader, watch: &mut Watch) -> bool {
        let (Some((_, given)), Ok(tag)) = (self.given, reader.tag_here(self.open).await) else {
            return false;
        };
        if !given.awaits(reader, &tag.name) || watch.later_keys.contains(&tag.name) {
            return false;
        }
        let mut is_first = true;
        while self.look_ahead(reader).await == Ahead::Closer {
            if let Ok(later) = reader.tag(self.open).await {
                if later.name == tag.name {
                    watch.later_keys.push(later.name);
                    return false;
                }
            } else if self.markup_follows(reader).await {
                break;
            } else if is_first {
                // The text closes what it opened, and goes on.
                watch.text_until = reader.position();
                return false;
            }
            is_first = false;
        }
        true
    }

    /// Whether the call's closing tags are here, and the value's own never comes.
    async fn closes_call(&self, reader: &Reader, watch: &mut Watch) -> bool {
        let is_quoted = b" \"'`".contains(&reader.previous_byte());
        let wrapper = reader.attempt.wrapper_closers.get();
        let mut has_wrapper = reader.skip_tag_here(wrapper).await.is_ok();
        if !has_wrapper && reader.skip_tag_here(self.call_close).await.is_err() {
            return false;
        }
        let is_own = watch.open_calls == 0;
        if !has_wrapper {
            watch.open_calls = watch.open_calls.saturating_sub(1);
        }
        for _ in 1..MAX_CLOSING_TAGS {
            has_wrapper |= reader.sees(wrapper).await.is_ok();
            let is_value_closer = reader.sees(self.close).await.is_ok();
            if is_value_closer || reader.skip_tag(&reader.lexicon.closers).await.is_err() {
                break;
            }
        }
        if reader.ends_turn().await {
            return true;
        }
        if !is_own || is_quoted {
            return false;
        }
        let ends_here = match self.look_ahead(reader).await {
            Ahead::Closer => false,
            Ahead::NextCall => true,
            Ahead::End => reader.turn_stopped() && (has_wrapper || wrapper.is_empty()),
        };
        watch.text_until = reader.position();
        ends_here
    }

    /// Reads a tag that stands where the closing tag is due: one that starts like it, or is named
    /// after the key.
    async fn is_misspelt_closer(&self, reader: &Reader, watch: &mut Watch) -> bool {
        const TAG_END: ByteSet = ByteSet::SPACE.and(b"<>");
        let Some((key, given)) = self.given else {
            return false;
        };
        let Some(element) = self.element() else {
            return self.is_damaged_closer(reader).await;
        };
        if reader.skip_tag_here(&["</"]).await.is_err() {
            return false;
        }
        let start = reader.position();
        reader.need(element.len()).await;
        let known = reader.with_rest(|rest| common_prefix(element.as_bytes(), rest.as_bytes()));
        reader.advance(element.floor_char_boundary(known));
        let _ = reader.skip_until(&TAG_END).await;
        if known < LIKENESS_BYTES - 2 && reader.with_since(start, |name| name != key) {
            return false;
        }
        reader.advance(usize::from(reader.next_byte() == Some(b'>')));
        let end = reader.position();
        let ends_here = match reader.tag(self.open).await {
            Ok(next) => given.awaits(reader, &next.name),
            Err(_) => {
                self.markup_follows(reader).await && {
                    let _ = reader.skip_space().await;
                    self.closes_call(reader, watch).await
                }
            }
        };
        reader.rewind(end);
        ends_here
    }

    /// Reads a closing marker of several tags whose first is repeated, or whose end is missing.
    async fn is_damaged_closer(&self, reader: &Reader) -> bool {
        let close = usual(self.close).trim_ascii();
        let Some((shortened, _)) = pattern::split_last_tag(close) else {
            return false;
        };
        let start = reader.position();
        for part in [
            &close[..close.len() - 1],
            shortened,
            pattern::first_tag(close),
        ] {
            if reader.skip_tag_here(&[part]).await.is_ok() {
                let _ = reader.skip_tag_here(self.close).await;
                if self.markup_follows(reader).await {
                    return true;
                }
            }
            reader.rewind(start);
        }
        false
    }

    /// Moves past the next closing tag of a value, unless another call or the end comes first.
    fn look_ahead<'a>(
        &'a self,
        reader: &'a Reader,
    ) -> std::pin::Pin<Box<dyn Future<Output = Ahead> + 'a>> {
        Box::pin(async move {
            let stops = self.stops(reader).bytes;
            while reader.skip_until(&stops).await.is_ok() {
                if reader.skip_tag_here(self.close).await.is_ok() {
                    return Ahead::Closer;
                }
                let start = reader.position();
                let header = reader.tag_here(&reader.lexicon.headers).await;
                reader.rewind(start);
                let may_call =
                    |name: &str| !reader.tools.are_listed() || reader.offered(name).is_some();
                if header.is_ok_and(|header| may_call(&header.name)) {
                    return Ahead::NextCall;
                }
                reader.advance_character();
            }
            Ahead::End
        })
    }
}
