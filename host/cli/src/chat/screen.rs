//! Shows a turn as it arrives, with reasoning, content and calls apart.

use std::io::{self, Write};

use anstream::{AutoStream, stdout};
use clap::builder::styling::{AnsiColor, Style};
use toolsift::Delta;
use toolsift_api::Event;

use crate::terminal::printable;

const LABEL: Style = Style::new().bold();

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Reasoning,
    Content,
    Call,
    Note,
}

impl Part {
    fn label(self) -> &'static str {
        match self {
            Self::Reasoning => "reasoning",
            Self::Content => "assistant",
            Self::Call => "call",
            Self::Note => "note",
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Reasoning => Style::new().dimmed(),
            Self::Content => Style::new(),
            Self::Call => AnsiColor::Cyan.on_default(),
            Self::Note => AnsiColor::Yellow.on_default(),
        }
    }
}

pub struct Screen {
    /// Drops the styles unless a terminal wants them.
    out: AutoStream<io::Stdout>,
    open: Option<Part>,
    /// Diagnostics wait for the turn's end, so as not to split a call.
    notes: Vec<String>,
}

impl Screen {
    pub fn new() -> Self {
        Self {
            out: stdout(),
            open: None,
            notes: Vec::new(),
        }
    }

    /// Shows a line that was not typed, and so is not on the screen yet.
    pub fn echo(&mut self, label: &str, line: &str) -> io::Result<()> {
        writeln!(
            self.out,
            "{LABEL}{}>{LABEL:#} {}",
            printable(label),
            printable(line)
        )
    }

    pub fn show(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Delta(delta) => self.show_delta(delta)?,
            Event::Repair => self
                .notes
                .push("a broken call was generated again from its fault".into()),
            Event::Tokens(_) | Event::OtherChoice(..) => {}
            Event::Finish(finish) => {
                if finish.is_truncated() && self.notes.is_empty() {
                    self.notes.push("the turn reached its token limit".into());
                }
                self.close()?;
                for note in std::mem::take(&mut self.notes) {
                    self.write(Part::Note, &note)?;
                    self.close()?;
                }
            }
        }
        self.out.flush()
    }

    fn show_delta(&mut self, delta: &Delta) -> io::Result<()> {
        match delta {
            Delta::Reasoning(text) => self.write(Part::Reasoning, text),
            Delta::Content(text) => self.write(Part::Content, text),
            Delta::CallStart { name, .. } => self.write(Part::Call, &format!("{name} ")),
            Delta::Arguments { text, .. } => self.write(Part::Call, text),
            Delta::CallEnd { complete, .. } => {
                if !complete {
                    self.notes
                        .push("a call was cut off, and must not be run".into());
                }
                self.close()
            }
            Delta::Diagnostic { message, .. } => {
                self.notes.push(message.clone());
                Ok(())
            }
        }
    }

    fn write(&mut self, part: Part, text: &str) -> io::Result<()> {
        if self.open != Some(part) {
            self.close()?;
            write!(self.out, "{LABEL}{}>{LABEL:#} ", part.label())?;
            self.open = Some(part);
        }
        let style = part.style();
        write!(self.out, "{style}{}{style:#}", printable(text))
    }

    fn close(&mut self) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |_| writeln!(self.out))
    }
}
