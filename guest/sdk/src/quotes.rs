//! Markdown's code spans and fences. A call inside one is shown, not made.

use crate::attempt::Outcome;
use crate::byte_set::ByteSet;
use crate::pattern::MAX_TAG_BYTES;
use crate::reader::Reader;
use crate::stops::Stops;

/// The code span or fence that running text is in, if any.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Quotes(Option<Quote>);

#[derive(Clone, Copy, PartialEq)]
struct Quote {
    mark: u8,
    length: usize,
    is_fence: bool,
    /// The position after its opening marks.
    start: usize,
}

impl Quotes {
    /// Whether the text is in a span or a fence that has not closed yet.
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn is_in_fence(&self) -> bool {
        self.0.is_some_and(|quote| quote.is_fence)
    }

    /// Where one may open, or the open one end.
    pub fn stops(&self) -> &'static Stops {
        const OUTSIDE: Stops = Stops::at(ByteSet::of(b"`")).and_pair(b'~', b'~');
        const IN_SPAN: Stops = Stops::at(ByteSet::of(b"`\n"));
        const IN_FENCE: Stops = Stops::NONE.and_pair(b'`', b'`').and_pair(b'~', b'~');
        match self.0 {
            None => &OUTSIDE,
            Some(quote) if quote.is_fence => &IN_FENCE,
            Some(_) => &IN_SPAN,
        }
    }

    /// Moves past the character at the position, or the run of marks. True if that closed a quote.
    pub async fn pass(&mut self, reader: &Reader) -> bool {
        let previous = reader.previous_byte();
        let (mark, length) = match reader.next_byte() {
            Some(mark @ (b'`' | b'~')) => (mark, skip_run(reader, mark).await),
            other => {
                reader.advance_character();
                let is_in_span = self.is_open() && !self.is_in_fence();
                // A span ends with its paragraph.
                if is_in_span && other == Some(b'\n') && sees_here(reader, &["{eol}"]).await {
                    self.0 = None;
                }
                return false;
            }
        };
        let closes = self.0.is_some_and(|open| match open.is_fence {
            _ if open.mark != mark => false,
            true => {
                length >= open.length
                    && !reader
                        .next_byte()
                        .is_some_and(|b| b.is_ascii_alphanumeric())
            }
            false => length == open.length,
        });
        if closes {
            self.0 = None;
        } else if !self.is_in_fence() {
            // Models also open a fence after other text on its line.
            let is_fence = length >= 3
                && (mark == b'`' || !self.is_open())
                && (previous == b'\n'
                    || sees_here(reader, &["{eol}"]).await
                    || has_info(reader).await);
            if is_fence || mark == b'`' && !self.is_open() {
                self.0 = Some(Quote {
                    mark,
                    length,
                    is_fence,
                    start: reader.position(),
                });
            }
        }
        closes
    }

    /// Whether the text from `start` to the position is all of a span: it opened at `start`, and
    /// closes next.
    pub async fn spans_exactly(&self, reader: &Reader, start: usize) -> bool {
        let Some(quote) = self
            .0
            .filter(|quote| !quote.is_fence && quote.start == start)
        else {
            return false;
        };
        let end = reader.position();
        let closes = skip_run(reader, quote.mark).await == quote.length;
        reader.rewind(end);
        closes
    }

    pub(crate) fn opened_at(&self, position: usize) -> bool {
        self.0.is_some_and(|quote| quote.start == position)
    }

    /// Looks ahead from a call in the open quote. If the quote closes outside the values of calls,
    /// all up to there is settled as text, and this returns true. If it never closes, it quotes
    /// nothing. `skip_calls` reads any calls at the position, and they may start at `starts`.
    pub async fn skip_quoted(
        &mut self,
        reader: &Reader,
        starts: &Stops,
        mut skip_calls: impl AsyncFnMut() -> Outcome,
    ) -> bool {
        let (start, bookmark) = (reader.position(), reader.look_ahead());
        let stops = starts.or(*self.stops());
        let opened = std::mem::take(self);
        let (mut ahead, mut has_call) = (opened, false);
        let is_quoted = loop {
            let here = reader.position();
            if reader.next_byte() != Some(b'\n') && skip_calls().await == Outcome::Whole {
                has_call = true;
            } else {
                reader.unsettle(here);
                if ahead.pass(reader).await || ahead != opened {
                    break !ahead.is_open() && reader.previous_byte() != b'\n';
                }
            }
            while !reader.scan_to(&stops) && reader.more_until(&stops.bytes).await {}
            if reader.available() == 0 {
                // Had the model gone on, it might have closed the quote.
                break has_call && !reader.turn_stopped();
            }
        };
        let end = reader.position();
        reader.come_back(bookmark);
        if is_quoted {
            reader.advance(end - start);
            reader.text();
        }
        is_quoted
    }

    /// Reads a fence or a span that comes before any content, if it holds calls, which `read_calls`
    /// reads. A model that answers so means the calls, and the marks around them are markup.
    pub async fn read_leading(
        &mut self,
        reader: &Reader,
        mut read_calls: impl AsyncFnMut() -> Outcome,
    ) -> bool {
        let start = reader.position();
        let mut quote = Self::default();
        quote.pass(reader).await;
        let is_call = match quote.0 {
            Some(Quote { length: 3.., .. }) => {
                let _ = reader.skip_tag_here(&["{type}"]).await;
                true
            }
            // With anything after it, a span is part of a sentence.
            Some(_) => {
                let (bookmark, mut ahead) = (reader.look_ahead(), quote);
                let is_all = read_calls().await == Outcome::Whole
                    && ahead.pass(reader).await
                    && reader.ends_turn().await;
                reader.come_back(bookmark);
                is_all
            }
            None => false,
        };
        let mut has_calls = false;
        while is_call && reader.skip_space().await.is_ok() {
            let here = reader.position();
            if has_calls
                && (quote.pass(reader).await || reader.available() == 0 && is_run(reader, here))
            {
                reader.markup();
                return true;
            }
            reader.rewind(here);
            match read_calls().await {
                Outcome::Missed => break,
                Outcome::Whole => has_calls = true,
                Outcome::Broken => {
                    has_calls = true;
                    break;
                }
            }
        }
        reader.rewind(start);
        if has_calls {
            *self = quote;
        }
        has_calls
    }
}

/// Whether the input from `start` to the position is what the end of the input left of a fence.
fn is_run(reader: &Reader, start: usize) -> bool {
    reader.with_since(start, |text| text.starts_with(['`', '~']))
}

/// Moves past a run of `mark`, and returns its length.
async fn skip_run(reader: &Reader, mark: u8) -> usize {
    let mut length = 0;
    while length < MAX_TAG_BYTES && reader.peek().await == Ok(mark) {
        reader.advance(1);
        length += 1;
    }
    length
}

/// Whether only the name of a language follows on this line.
async fn has_info(reader: &Reader) -> bool {
    reader.next_byte() != Some(b' ') && sees_here(reader, &["{type}{eol}"]).await
}

async fn sees_here(reader: &Reader, patterns: &[&'static str]) -> bool {
    let start = reader.position();
    let is_here = reader.skip_tag_here(patterns).await.is_ok();
    reader.rewind(start);
    is_here
}
