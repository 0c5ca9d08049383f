//! Gemma's strings and scalars. One token both opens and closes a string, and has no escape, so
//! only what follows it tells whether it closes one.

use super::members::Members;
use super::scalar;
use super::syntax::Syntax;
use crate::byte_set::ByteSet;
use crate::failure::{Failure, Reading};
use crate::hold::SCALARS_END;
use crate::reader::Reader;
use crate::stops::Stops;
use crate::wit::Target;

/// A string without quotes may hold spaces, colons and opening brackets.
const PHRASE_END: ByteSet = ByteSet::of(b",{}]<\n");
const BACKTICK: &str = "`";

/// The array or object that a value is in.
#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    /// The quote token.
    pub(super) mark: &'static str,
    pub(super) close: u8,
    /// The members so far, if it is an object.
    pub(super) members: Option<&'a Members>,
}

/// Reads a string or a scalar.
#[inline(never)]
pub(super) fn read_value<'a>(reader: &'a Reader, container: Container<'a>) -> Reading<'a> {
    Box::pin(async move {
        let mark = match reader.skip_tag_here(&[container.mark, BACKTICK]).await {
            Ok(0) => Some(container.mark),
            Ok(_) => {
                reader.mended("read backticks as quotes");
                Some(BACKTICK)
            }
            Err(Failure::Mismatch) => container.read_unquoted(reader).await?,
            Err(cut) => return Err(cut),
        };
        match mark {
            Some(mark) => container.read_string(reader, mark).await,
            None => Ok(()),
        }
    })
}

impl Container<'_> {
    /// Reads a value that no quote opens, or else returns the mark that closes it.
    async fn read_unquoted(&self, reader: &Reader) -> Result<Option<&'static str>, Failure> {
        let start = reader.position();
        let ending = reader.skip_until(&PHRASE_END.and(&[self.close])).await;
        let end = reader.position();
        let is_before_tag = reader.next_byte() == Some(b'<');
        if !is_before_tag && scalar::write(reader, Syntax::Gemma(self.mark), start) {
            return Ok(None);
        }
        let is_before_key = self.awaits_in(reader, start);
        reader.rewind(start);
        let is_broken_mark = end == start && reader.sees(&[unended(self.mark)]).await.is_ok();
        if !is_before_key
            && !is_broken_mark
            && self.next_mark_closes(reader, self.mark, true).await == Some(true)
        {
            reader.mended_markup("added a string's opening quote");
            return Ok(Some(self.mark));
        }
        reader.advance(end - start);
        let is_before_mark = is_before_tag && reader.sees(&[self.mark]).await.is_ok();
        if !is_before_mark && scalar::write(reader, Syntax::Gemma(self.mark), start) {
            return Ok(None);
        }
        let is_stray = reader.with_since(start, |phrase| {
            phrase.is_empty() || phrase.starts_with([':', '='])
        });
        if ending.is_ok() && (is_stray || is_before_key || is_before_mark) {
            return Err(reader.expected("a value"));
        }
        reader.add("\"");
        reader.with_since(start, |phrase| reader.add_escaped(phrase.trim_ascii_end()));
        reader.settle();
        ending?;
        reader.mended_markup("put a string in quotes");
        reader.write("\"");
        Ok(None)
    }

    /// Whether the input from `start` to the position holds a key that is due, and its colon.
    fn awaits_in(&self, reader: &Reader, start: usize) -> bool {
        reader.with_since(start, |phrase| {
            let before_colons = phrase.match_indices(':').map(|(colon, _)| &phrase[..colon]);
            before_colons.take(8).any(|before| {
                let mut awaited = self.members.iter().flat_map(|given| given.awaited(reader));
                awaited.any(|key| before.ends_with(key))
            })
        })
    }

    /// Reads the rest of a string that `mark` closes.
    async fn read_string(&self, reader: &Reader, mark: &'static str) -> Result<(), Failure> {
        let stops = self.stops(reader, mark);
        reader.write("\"");
        let text_start = reader.position();
        // The byte before a quotation mark that has no partner yet.
        let mut open_quotation: Option<u8> = None;
        // Up to here, a look ahead has shown that the string goes on.
        let mut text_until = 0;
        loop {
            let start = reader.position();
            let at_stop = reader.scan_to(&stops);
            reader.write_since(start, true);
            if !at_stop {
                reader.anticipate_until(&[mark, ",", "{key}:"], &SCALARS_END);
                let target = Target::RawArgument;
                match reader.more_argument(target, &stops, &ByteSet::NONE).await {
                    true => continue,
                    false => return Err(Failure::Cut),
                }
            }
            let (stop, previous) = (reader.position(), reader.previous_byte());
            if reader.skip_tag_here(&[mark]).await.is_ok() {
                reader.anticipate_until(&[",", "{key}:"], &SCALARS_END);
                let is_in_quotation = open_quotation.is_some();
                if !self.closes(reader, mark, is_in_quotation).await {
                    let is_first = stop == text_start;
                    if is_in_quotation || !self.is_doubled(reader, mark, is_first).await {
                        open_quotation = open_quotation.xor(Some(previous));
                        reader.mended("read a quote token inside a string as a quotation mark");
                        reader.write_escaped(if mark == BACKTICK { mark } else { "\"" });
                    }
                    continue;
                }
                // That quotation mark opened another string, so this one had lost its end.
                if matches!(open_quotation, Some(b':' | b',' | b'[')) {
                    reader.rewind(stop);
                    return Err(reader.expected("one string, with its quote tokens in pairs"));
                }
            } else if self.closes_unended(reader, mark).await {
                reader.mended_markup("added the missing `>`");
            } else if stop < text_until || !self.lacks_end(reader, mark, &mut text_until).await {
                reader.advance_character();
                reader.write_since(stop, true);
                continue;
            } else {
                reader.mended_markup("added a string's closing quote");
            }
            reader.write("\"");
            return Ok(());
        }
    }

    /// Where the string may end: at `mark`, before a key that is due, or with the call.
    fn stops(&self, reader: &Reader, mark: &'static str) -> Stops {
        let stops = Stops::NONE.and_starts(&[mark]).and_pair(self.close, b'<');
        let awaited = self.members.iter().flat_map(|given| given.awaited(reader));
        let initials = awaited.filter_map(|key| key.bytes().next());
        initials.fold(stops, |stops, initial| stops.and_pair(b',', initial))
    }

    /// Whether the mark just read closes a string. Inside a quotation, that takes more to show.
    async fn closes(&self, reader: &Reader, mark: &'static str, is_in_quotation: bool) -> bool {
        let start = reader.position();
        let closes = match reader.skip_space().await {
            Err(_) => true,
            Ok(b'}' | b']' | b')') if !is_in_quotation => true,
            Ok(b',') if !is_in_quotation => {
                reader.advance(1);
                self.members.is_none() || Box::pin(key_follows(reader, mark)).await
            }
            Ok(_) => Box::pin(self.closes_unusually(reader, mark, is_in_quotation)).await,
        };
        reader.rewind(start);
        closes
    }

    async fn closes_unusually(&self, reader: &Reader, mark: &'static str, is_odd: bool) -> bool {
        if reader.next_byte() == Some(self.close) {
            reader.advance(1);
            return matches!(reader.skip_space().await, Err(_) | Ok(b'<' | b'}' | b']'))
                && reader.sees(&[mark]).await.is_err();
        }
        let next_mark = reader.sees(&[mark]).await.is_ok();
        if next_mark
            || reader
                .sees(reader.attempt.wrapper_closers.get())
                .await
                .is_ok()
        {
            // Two strings in an array may lack their comma.
            return !next_mark
                || self.members.is_none() && !is_odd && !self.ends(reader, mark).await;
        }
        if reader.sees(&["> }", "> ,", "> ]"]).await.is_ok() {
            return !is_odd;
        }
        let _ = reader.skip_tag(&[",", ";", ":"]).await;
        let Ok(key) = reader.tag(&["{key}:"]).await else {
            return false;
        };
        let is_word = ByteSet::WORD.complement().distance(key.name.as_bytes()) == key.name.len();
        self.members
            .is_some_and(|given| given.awaits(reader, &key.name))
            || is_word && !is_odd && reader.skip_tag_here(&[mark]).await.is_ok()
    }

    /// Reads `mark` without its last character, if it closes the string so.
    async fn closes_unended(&self, reader: &Reader, mark: &'static str) -> bool {
        let start = reader.position();
        let closes = mark != BACKTICK
            && reader.skip_tag_here(&[unended(mark)]).await.is_ok()
            && reader.peek().await.is_ok()
            && Box::pin(self.closes(reader, mark, false)).await;
        if !closes {
            reader.rewind(start);
        }
        closes
    }

    /// Whether `mark` comes next, with a comma or a closing bracket after it.
    async fn ends(&self, reader: &Reader, mark: &'static str) -> bool {
        let start = reader.position();
        let ends = reader.skip_tag_here(&[mark]).await.is_ok()
            && matches!(
                reader.skip_space().await,
                Err(_) | Ok(b',' | b'}' | b']' | b')')
            );
        reader.rewind(start);
        ends
    }

    /// Whether the mark just read only repeats the string's first or last one. It is settled then.
    async fn is_doubled(&self, reader: &Reader, mark: &'static str, is_first: bool) -> bool {
        let is_doubled = self.ends(reader, mark).await
            || is_first && self.next_mark_closes(reader, mark, false).await == Some(true);
        if is_doubled {
            reader.mended_markup("dropped a repeated quote token");
            reader.write_escaped("");
        }
        is_doubled
    }

    /// Looks ahead to the next `mark`, and tells whether it closes a string. `None` if there is
    /// none, or if `within_call` and the call ends first.
    fn next_mark_closes<'a>(
        &'a self,
        reader: &'a Reader,
        mark: &'static str,
        within_call: bool,
    ) -> std::pin::Pin<Box<dyn Future<Output = Option<bool>> + 'a>> {
        Box::pin(async move {
            let start = reader.position();
            let closes = self.find_mark(reader, mark, within_call).await;
            reader.rewind(start);
            closes
        })
    }

    async fn find_mark(&self, reader: &Reader, mark: &'static str, in_call: bool) -> Option<bool> {
        let stops = ByteSet::of(&[mark.as_bytes()[0], b'<']);
        loop {
            reader.skip_until(&stops).await.ok()?;
            let previous = reader.previous_byte();
            if reader.skip_tag_here(&[mark]).await.is_ok() {
                // An empty string looks closed from its first mark on.
                let opens = matches!(previous, b':' | b'[' | b',') && self.ends(reader, mark).await;
                return Some(!opens && self.closes(reader, mark, false).await);
            }
            if in_call
                && reader
                    .sees(reader.attempt.wrapper_closers.get())
                    .await
                    .is_ok()
            {
                return None;
            }
            reader.advance_character();
        }
    }

    /// Whether the string ends here without its mark: the next argument or the end of the call is
    /// here, and no mark closes the string later. Otherwise it goes on up to `text_until`.
    async fn lacks_end(&self, reader: &Reader, mark: &'static str, text_until: &mut usize) -> bool {
        let start = reader.position();
        let first = reader.advance_character();
        let may_end = match (first, self.members) {
            (Some(','), Some(given)) => {
                let key = reader.tag_here(&["{key}:"]).await;
                key.is_ok_and(|key| {
                    given.awaits(reader, &key.name)
                        && reader.position() == start + key.name.len() + 2
                })
            }
            (_, Some(given)) if first == Some(self.close.into()) && given.are_arguments() => {
                let closers = reader.attempt.wrapper_closers.get();
                reader.skip_tag_here(closers).await.is_ok()
                    && (reader.ends_turn().await
                        || reader.sees(&reader.lexicon.openers).await.is_ok())
            }
            _ => false,
        };
        let lacks_end = may_end
            && match Box::pin(self.find_mark(reader, mark, false)).await {
                Some(closes) => !closes,
                None => reader.turn_stopped(),
            };
        if may_end {
            *text_until = reader.position();
        }
        reader.rewind(start);
        lacks_end
    }
}

/// `mark` without its last character.
fn unended(mark: &'static str) -> &'static str {
    &mark[..mark.floor_char_boundary(mark.len() - 1)]
}

/// Whether a key, or the end of the object, follows the comma just read.
async fn key_follows(reader: &Reader, mark: &'static str) -> bool {
    let starts_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    match reader.peek().await {
        Ok(next) if !starts_word(next) => {}
        _ => return true,
    }
    if reader.skip_tag(&[mark]).await.is_ok() {
        let _ = reader.skip_until(&ByteSet::of(b"<\n")).await;
        let quoted_key = reader.skip_tag_here(&[mark]).await;
        return quoted_key.is_ok() && reader.expect(b':').await != Err(Failure::Mismatch);
    }
    reader.sees(&["}", ")", ",", "{id}=", "{key}:"]).await != Err(Failure::Mismatch)
}
