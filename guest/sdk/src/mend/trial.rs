//! Reading a form again in a reader of its own, which emits nothing.

use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::edits::Edit;
use crate::excerpt::Excerpt;
use crate::form::Form;
use crate::reader::Reader;
use crate::transcript::Transcript;
use crate::writer::{Sink, Stage};

/// The most input that the trials of one stream read together, and what each counts for at least.
const MAX_TRIED_BYTES: usize = 4 << 20;
const LEAST_TRIAL_BYTES: usize = 128;
/// How many times the input counts that an edit reads without closing its call. Such a trial waits
/// for the end of the output, so all that follow it fall into one call, which has a time limit.
const VAIN_WEIGHT: usize = 16;
/// Most trials fail within this much input, so they get no more at first.
const FIRST_SLICE_BYTES: usize = 256;

/// The stream has had its share of trials.
pub(super) struct OverBudget;

/// The trials for one fault.
pub(super) struct Trials<'a> {
    pub(super) reader: &'a Reader,
    inner: Reader,
    skeleton: Excerpt,
    /// The offsets at which the skeleton ends, and the window after it.
    settled: usize,
    window_end: usize,
}

/// Where a run ends, unless the form or a closing tag ends it sooner.
#[derive(Clone, Copy)]
struct Limits {
    /// A suspicion from this offset on ends it.
    suspects_from: usize,
    /// If it is of an edit: the offset that a form with no closing tag must be read to.
    reads_to: Option<usize>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(reader: &'a Reader) -> Option<Self> {
        let has_budget = reader.tried_bytes.get() < MAX_TRIED_BYTES;
        let (skeleton, settled) = has_budget.then(|| reader.input.skeleton())??;
        let (lexicon, tools) = (Rc::clone(&reader.lexicon), Rc::clone(&reader.tools));
        Some(Self {
            reader,
            inner: Reader::new(lexicon, tools, reader.options().into()),
            skeleton,
            settled,
            window_end: settled,
        })
    }

    /// Reads the form as it is. Returns the part of a tag that it failed in, and its transcript,
    /// unless that is not how the stream's own reader read it.
    pub(super) async fn unedited(
        &self,
        form: &Form<'_>,
        is_suspected: bool,
    ) -> Result<Option<(Range<usize>, String)>, OverBudget> {
        let limits = Limits {
            suspects_from: match is_suspected {
                true => self.reader.position(),
                false => usize::MAX,
            },
            reads_to: None,
        };
        let transcript = Transcript::new(0, usize::MAX);
        let transcript = self.run(form, &self.skeleton, transcript, limits).await?;
        let (fault, position) = (&self.inner.fault, self.inner.position());
        let fault = fault.offset(position).max(position)..fault.reached.get().max(position);
        let is_same = self.inner.input.settled.get() == self.settled;
        Ok(is_same.then_some((fault, transcript.text)))
    }

    /// The skeleton and the input up to `margin` bytes past `fault`, and the indexes in that of the
    /// skeleton's end and of the fault.
    pub(super) async fn take_window(
        &mut self,
        fault: usize,
        margin: usize,
    ) -> (Excerpt, usize, usize) {
        let input = &self.reader.input;
        while input.length() < fault + margin && self.reader.more().await {}
        self.window_end = input.boundary(fault + margin);
        let mut text = self.skeleton.clone();
        text.push_from(&input.excerpt(self.settled..self.window_end), 0);
        let settled = self.skeleton.text.len();
        (text, settled, settled + (fault - self.settled))
    }

    /// Reads the window `text` with an edit. Returns the transcript if the call ends soundly.
    pub(super) async fn edited(
        &self,
        form: &Form<'_>,
        text: &Excerpt,
        settled: usize,
        edit: &Edit,
    ) -> Result<Option<String>, OverBudget> {
        let mended = edit.applied_to(text, &self.reader.lexicon.tokens);
        let start = self.window_end - mended.text.len();
        let edit_end = start + edit.at + edit.inserted.len();
        // The closer must be the model's own, so that output which merely stops stays cut off.
        let mut own_from = edit_end + usize::from(!edit.may_close);
        if edit.at + edit.removed <= settled {
            own_from = own_from.max(self.settled);
        }
        let trial_start = start + edit.at.min(settled);
        let limits = Limits {
            suspects_from: trial_start,
            reads_to: Some(own_from),
        };
        let transcript = Transcript::new(trial_start, own_from);
        let transcript = self.run(form, &mended, transcript, limits).await?;
        let is_sound = transcript.closed_at.is_some() && !transcript.is_spoilt;
        Ok(is_sound.then_some(transcript.text))
    }

    /// Puts the window `text` with an edit in place of the input. Returns the edit's offset.
    pub(super) fn apply(&self, text: &Excerpt, settled: usize, edit: &Edit) -> usize {
        let mended = edit.applied_to(text, &self.reader.lexicon.tokens);
        self.reader.input.read_again(mended, self.window_end);
        self.settled + edit.at - settled
    }

    /// Reads `start`, and then the input after the window for as long as the form asks for more.
    async fn run(
        &self,
        form: &Form<'_>,
        start: &Excerpt,
        transcript: Transcript,
        limits: Limits,
    ) -> Result<Transcript, OverBudget> {
        let (reader, inner) = (self.reader, &self.inner);
        self.spend(start.text.len().max(LEAST_TRIAL_BYTES))?;
        let last = self.window_end + (MAX_TRIED_BYTES - reader.tried_bytes.get());
        inner.reset(self.window_end - start.text.len());
        inner.input.append_excerpt(start);
        inner.writer.borrow_mut().sink = Sink::Trial(transcript);
        let mut reading = pin!(read_form(inner, form, limits.reads_to));
        let mut slice = FIRST_SLICE_BYTES;
        loop {
            let has_read = reading
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()));
            let is_suspected = inner.attempt.suspicion.take().is_some();
            if is_suspected && inner.position() >= limits.suspects_from {
                inner.spoil_trial();
                break;
            } else if has_read == Poll::Ready(()) || !is_suspected && self.is_decided(limits) {
                break;
            } else if is_suspected {
                continue;
            }
            let fed = inner.input.length();
            while reader.input.length() == fed && reader.more().await {}
            let end = reader.input.boundary((fed + slice).min(last));
            if reader.input.length() == fed {
                inner.input.end.set(reader.input.end.get());
            } else if end == fed {
                reader.tried_bytes.set(MAX_TRIED_BYTES);
                return Err(OverBudget);
            }
            inner.reply.borrow_mut().clear();
            inner.input.append_excerpt(&reader.input.excerpt(fed..end));
            slice = (slice * 2).min(MAX_TRIED_BYTES);
        }
        let Sink::Trial(transcript) = std::mem::take(&mut inner.writer.borrow_mut().sink) else {
            return Err(OverBudget);
        };
        // Only what does not depend on how the input was cut may count.
        let end = match (&transcript, limits.reads_to) {
            (
                Transcript {
                    is_spoilt: true, ..
                },
                Some(_),
            ) => 0,
            _ => transcript.closed_at.unwrap_or(inner.position()),
        };
        let is_in_vain = limits.reads_to.is_some() && transcript.closed_at.is_none();
        let weight = if is_in_vain { VAIN_WEIGHT } else { 1 };
        self.spend(end.saturating_sub(self.window_end) * weight)?;
        Ok(transcript)
    }

    fn is_decided(&self, limits: Limits) -> bool {
        match &self.inner.writer.borrow().sink {
            Sink::Trial(transcript) if limits.reads_to.is_some() => {
                transcript.is_spoilt || transcript.closed_at.is_some()
            }
            _ => false,
        }
    }

    fn spend(&self, bytes: usize) -> Result<(), OverBudget> {
        self.reader.tried_bytes.update(|spent| spent + bytes);
        let is_within = self.reader.tried_bytes.get() < MAX_TRIED_BYTES;
        is_within.then_some(()).ok_or(OverBudget)
    }
}

/// Reads the form. One with no closing tag is closed by its last bracket, if that is at `reads_to`
/// or later, and no more of it follows.
async fn read_form(inner: &Reader, form: &Form<'_>, reads_to: Option<usize>) {
    inner.start_attempt(form.trust());
    let outcome = form.grammar.read(inner).await;
    let end = inner.position();
    let is_closed = outcome.is_ok()
        && !form.has_closing_tag
        && inner.stage() != Stage::Open
        && inner.attempt.missing_closer.get().is_empty()
        && reads_to.is_some_and(|least| end >= least)
        && !inner.sees_leftover().await;
    if is_closed {
        inner.confirm_call();
        if let Sink::Trial(transcript) = &mut inner.writer.borrow_mut().sink {
            transcript.closed_at.get_or_insert(end);
        }
    }
}
