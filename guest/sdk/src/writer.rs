//! Where calls and their arguments go.

use std::borrow::Cow;
use std::ops::Range;

use crate::packed::{Reply, TextKind};
use crate::transcript::Transcript;
use crate::wit::{CallEnd, DiagnosticKind};

/// Who gets the calls that are being read.
#[derive(Default)]
pub(crate) enum Sink {
    #[default]
    Client,
    /// The client, after this many bytes of transcript, which it had before the form was mended.
    CatchUp(usize),
    /// Nobody: the call is content after all, so whatever is settled goes out verbatim.
    Text,
    /// Nobody: the reader is looking ahead, and will come back.
    Nowhere,
    /// The trial of a mend.
    Trial(Transcript),
}

/// How far the current call has got.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    NoCall,
    /// Its arguments are being read.
    Open,
    /// Its arguments ended at this offset. Its end goes out once what follows confirms that.
    Unconfirmed(usize),
}

/// Why arguments are kept from the sink for now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Diversion {
    /// They belong to no call yet, and nothing is settled meanwhile.
    Captured,
    /// They are the value of a repeated key.
    Dropped,
    /// They may be the real arguments inside one member.
    Wrapped,
    /// They may be an array or an object inside a string.
    Encoded,
    /// They are those of an inner reader, whose owner takes them.
    Inner,
}

/// What the next text of the arguments is.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Next {
    FirstKey,
    /// The start of a value that should be an array or an object.
    Container,
    #[default]
    Other,
}

/// A mend that is yet to be reported.
pub(crate) struct Mend {
    pub(crate) offset: usize,
    pub(crate) change: Cow<'static, str>,
}

#[derive(Default)]
pub(crate) struct Writer {
    pub(crate) sink: Sink,
    pub(crate) stage: Stage,
    /// The innermost comes last, and takes the text.
    pub(crate) diversions: Vec<(Diversion, String)>,
    pub(crate) next: Next,
    /// The current call's tool, if it was offered.
    pub(crate) tool: Option<usize>,
    pub(crate) calls_started: usize,
    pub(crate) mends: Vec<Mend>,
}

impl Writer {
    pub(crate) fn is_capturing(&self) -> bool {
        let mut reasons = self.diversions.iter();
        reasons.any(|(reason, _)| *reason == Diversion::Captured)
    }

    /// Whether arguments go straight to the client.
    pub(crate) fn is_direct(&self) -> bool {
        matches!(self.sink, Sink::Client) && self.diversions.is_empty()
    }

    pub(crate) fn divert(&mut self, reason: Diversion) {
        self.diversions.push((reason, String::new()));
    }

    /// Ends the innermost diversion if it is for `reason`, and returns what it took.
    pub(crate) fn undivert(&mut self, reason: Diversion) -> Option<String> {
        let innermost = self.diversions.pop_if(|(found, _)| *found == reason);
        innermost.map(|(_, text)| text)
    }

    /// How many of the next `length` bytes of transcript the client has already.
    fn catch_up(&mut self, length: usize) -> usize {
        let Sink::CatchUp(behind) = self.sink else {
            return 0;
        };
        self.sink = match behind > length {
            true => Sink::CatchUp(behind - length),
            false => Sink::Client,
        };
        behind.min(length)
    }

    pub(crate) fn start_call(
        &mut self,
        reply: &mut Reply,
        name: &str,
        id: Option<&str>,
        source: Range<usize>,
    ) {
        match &mut self.sink {
            Sink::Client => reply.call_start(name, id, source),
            Sink::CatchUp(_) => drop(self.catch_up(Transcript::start_length(name))),
            Sink::Trial(transcript) => transcript.start_call(name),
            Sink::Text | Sink::Nowhere => {}
        }
        self.stage = Stage::Open;
    }

    pub(crate) fn add_arguments(&mut self, reply: &mut Reply, json: &str, source: Range<usize>) {
        if std::mem::take(&mut self.next) == Next::Container && json.starts_with('"') {
            self.divert(Diversion::Encoded);
        }
        match (self.diversions.last_mut(), &mut self.sink) {
            (Some((Diversion::Dropped, _)), _) | (None, Sink::Text | Sink::Nowhere) => {}
            (Some((_, text)), _) => text.push_str(json),
            (None, Sink::Client) => reply.text(TextKind::Arguments, json, source),
            (None, Sink::Trial(transcript)) => transcript.add_arguments(json),
            (None, Sink::CatchUp(_)) => {
                let known = self.catch_up(json.len());
                if let Some(new) = json.get(known..).filter(|new| !new.is_empty()) {
                    reply.text(TextKind::Arguments, new, source);
                }
            }
        }
    }

    /// Ends the call at `offset`, after the reports of the mends up to there.
    pub(crate) fn end_call(&mut self, reply: &mut Reply, end: CallEnd, offset: usize) {
        match &mut self.sink {
            Sink::Client => {
                self.report_mends(reply, offset);
                reply.call_end(end, offset..offset);
            }
            Sink::CatchUp(_) => drop(self.catch_up(Transcript::END_LENGTH)),
            Sink::Trial(transcript) => transcript.end_call(),
            Sink::Text | Sink::Nowhere => {}
        }
        self.stage = Stage::NoCall;
    }

    /// Notes a mend. The same change is reported once for a call.
    pub(crate) fn note_mend(&mut self, offset: usize, change: Cow<'static, str>) {
        let is_new = self.mends.iter().all(|mend| mend.change != change);
        if is_new && matches!(self.sink, Sink::Client) {
            self.mends.push(Mend { offset, change });
        }
    }

    pub(crate) fn report_mends(&mut self, reply: &mut Reply, up_to: usize) {
        self.mends.retain(|mend| {
            if mend.offset <= up_to {
                reply.diagnostic(DiagnosticKind::Mended, &mend.change, mend.offset);
            }
            mend.offset > up_to
        });
    }
}
