//! What a stream releases, and its OpenAI form.

use std::ops::Range;

use serde::Serialize;

use crate::{CallStatus, DiagnosticKind, Span};

/// A piece of the message. Streams lend them as `Delta<&str>`. None is ever taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delta<S = String> {
    /// More reasoning.
    Reasoning(S),
    /// More content.
    Content(S),
    /// A call begins. Only its arguments and diagnostics come before its end.
    CallStart {
        /// How many calls precede it in this message.
        index: usize,
        /// Unique in this message, and fit for the model's chat template.
        id: S,
        /// The tool's name.
        name: S,
    },
    /// More of the open call's arguments. They parse as JSON only once the call is complete.
    Arguments {
        /// The call's index.
        index: usize,
        /// JSON text to append.
        text: S,
    },
    /// The open call ends.
    CallEnd {
        /// The call's index.
        index: usize,
        /// False if it was cut off or unreadable, and must not be run.
        complete: bool,
        /// The same in more detail.
        status: CallStatus,
    },
    /// The parser's remark on its input.
    Diagnostic {
        /// What it is about.
        kind: DiagnosticKind,
        /// For people to read.
        message: S,
        /// The place that it is about, as in [`Diagnostic::offset`](crate::Diagnostic::offset).
        offset: u64,
    },
}

impl<S> Delta<S> {
    #[inline(always)]
    fn map<'a, T>(&'a self, convert: impl Fn(&'a S) -> T) -> Delta<T> {
        match *self {
            Self::Reasoning(ref text) => Delta::Reasoning(convert(text)),
            Self::Content(ref text) => Delta::Content(convert(text)),
            Self::CallStart {
                index,
                ref id,
                ref name,
            } => Delta::CallStart {
                index,
                id: convert(id),
                name: convert(name),
            },
            Self::Arguments { index, ref text } => Delta::Arguments {
                index,
                text: convert(text),
            },
            Self::CallEnd {
                index,
                complete,
                status,
            } => Delta::CallEnd {
                index,
                complete,
                status,
            },
            Self::Diagnostic {
                kind,
                ref message,
                offset,
            } => Delta::Diagnostic {
                kind,
                message: convert(message),
                offset,
            },
        }
    }
}

impl Delta {
    /// Borrows the text.
    pub fn as_ref(&self) -> Delta<&str> {
        self.map(String::as_str)
    }
}

impl<'a> Delta<&'a str> {
    /// Copies the text, so that the delta outlives the next push.
    pub fn into_owned(self) -> Delta {
        self.map(|&text| text.to_owned())
    }

    /// The `delta` of a chat completion chunk. A call's end and a diagnostic have none.
    pub fn to_openai(self) -> Option<OpenAiDelta<'a>> {
        let call = |index, id: Option<&'a str>, name, arguments| {
            let function = Function { name, arguments };
            let kind = id.map(|_| "function");
            Member::ToolCalls([CallDelta {
                index,
                id,
                kind,
                function,
            }])
        };
        Some(OpenAiDelta(match self {
            Self::Reasoning(text) => Member::ReasoningContent(text),
            Self::Content(text) => Member::Content(text),
            Self::CallStart { index, id, name } => call(index, Some(id), Some(name), ""),
            Self::Arguments { index, text } => call(index, None, None, text),
            Self::CallEnd { .. } | Self::Diagnostic { .. } => return None,
        }))
    }
}

/// Serialises as the `delta` of a chat completion chunk.
#[derive(Debug, Serialize)]
pub struct OpenAiDelta<'a>(Member<'a>);

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Member<'a> {
    ReasoningContent(&'a str),
    Content(&'a str),
    ToolCalls([CallDelta<'a>; 1]),
}

#[derive(Debug, Serialize)]
struct CallDelta<'a> {
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    function: Function<'a>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Function<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    pub arguments: &'a str,
}

/// The deltas that one push released, borrowed from the stream or from the pushed text.
#[derive(Clone, Debug)]
#[must_use = "the next push discards these deltas"]
pub struct Deltas<'a> {
    text: &'a str,
    /// What all of `text` is, if it is the input itself.
    unchanged: Option<Delta<()>>,
    deltas: std::slice::Iter<'a, Delta<Range<usize>>>,
    spans: &'a [Option<Span>],
}

impl<'a> Deltas<'a> {
    #[inline(always)]
    pub(crate) fn unchanged(kind: Delta<()>, text: &'a str) -> Self {
        Self {
            text,
            unchanged: Some(kind),
            deltas: [].iter(),
            spans: &[],
        }
    }

    /// Pairs each delta with the input it came from, if the stream was opened with
    /// [`spans`](crate::Options::spans) and the parser tells.
    pub fn with_spans(self) -> impl Iterator<Item = (Delta<&'a str>, Option<Span>)> {
        let taken = self.spans.len().saturating_sub(self.len());
        let mut spans = self.spans[taken..].iter();
        self.map(move |delta| (delta, spans.next().copied().flatten()))
    }
}

impl<'a> Iterator for Deltas<'a> {
    type Item = Delta<&'a str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(kind) = self.unchanged.take() {
            return Some(kind.map(|()| self.text));
        }
        Some(self.deltas.next()?.map(|range| &self.text[range.clone()]))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.deltas.len() + usize::from(self.unchanged.is_some());
        (count, Some(count))
    }
}

impl ExactSizeIterator for Deltas<'_> {}

/// The deltas of the current push. Its buffers are reused, so that a push need not allocate.
pub(crate) struct DeltaBuffer {
    pub text: String,
    pub deltas: Vec<Delta<Range<usize>>>,
    /// One for each delta, or none at all.
    pub spans: Vec<Option<Span>>,
}

impl DeltaBuffer {
    /// With room for what a push of one token usually releases.
    pub fn new() -> Self {
        Self {
            text: String::with_capacity(128),
            deltas: Vec::with_capacity(8),
            spans: Vec::new(),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.deltas.clear();
        self.spans.clear();
    }

    #[inline]
    pub fn store(&mut self, text: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.push_str(text);
        start..self.text.len()
    }

    #[inline]
    pub fn iter(&self) -> Deltas<'_> {
        self.iter_from(0)
    }

    #[inline]
    pub fn iter_from(&self, first: usize) -> Deltas<'_> {
        Deltas {
            text: &self.text,
            unchanged: None,
            deltas: self.deltas[first..].iter(),
            spans: &self.spans,
        }
    }
}
