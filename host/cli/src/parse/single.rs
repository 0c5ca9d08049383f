//! Parses one generation as it arrives.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;
use toolsift::guest::printable;
use toolsift::{Delta, Deltas, Error, Message, Options, Parsers};

use super::excerpt::Transcript;
use super::{Args, write_line};
use crate::input::TextReader;

pub fn run(args: &Args, parsers: &Parsers, options: &Options) -> Result<()> {
    let mut stream = parsers.find(&args.parser)?.open(options)?;
    let mut reader = TextReader::open(&args.file)?;
    let mut printer = Printer {
        out: BufWriter::new(io::stdout().lock()),
        message: (!args.stream).then(Message::default),
        transcript: Transcript::new(),
    };
    if let Some(vocabulary) = &options.vocabulary {
        let mut ids = IdReader::default();
        let mut push_ids = |text: &str| {
            let ids = ids.read(text)?;
            let tokens = ids.iter().filter_map(|&id| vocabulary.bytes(id));
            tokens.for_each(|bytes| printer.transcript.extend(bytes));
            printer.take(stream.push_tokens(&ids))
        };
        while let Some(text) = reader.read()? {
            push_ids(text)?;
        }
        push_ids("\n")?;
    } else {
        while let Some(text) = reader.read()? {
            printer.transcript.extend(text.as_bytes());
            printer.take(stream.push_text(text))?;
        }
    }
    printer.take(stream.finish(args.finish))?;
    Ok(printer.print_message()?)
}

struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    /// Absent when deltas are printed instead.
    message: Option<Message>,
    transcript: Transcript,
}

impl Printer {
    fn take(&mut self, pushed: Result<Deltas<'_>, Error>) -> Result<()> {
        if let Err(Error::Failed(failure)) = &pushed {
            let message = self.message.as_ref().map(Message::with_statuses);
            let answer = json!({ "error": failure.to_string(), "message": message, "undelivered": failure.undelivered });
            write_line(&mut self.out, &answer)?;
        }
        for delta in pushed? {
            match delta {
                Delta::Diagnostic {
                    message, offset, ..
                } => {
                    let excerpt = self.transcript.excerpt(offset);
                    eprintln!("note: {}\n{excerpt}", printable(message));
                }
                Delta::CallEnd {
                    index,
                    complete: false,
                    status,
                } => {
                    eprintln!("note: call {index} is incomplete ({status}); do not run it");
                }
                _ => {}
            }
            if let Some(message) = &mut self.message {
                message.add(delta);
            } else if let Some(delta) = delta.to_openai() {
                write_line(&mut self.out, &delta)?;
            }
        }
        Ok(self.out.flush()?)
    }

    fn print_message(mut self) -> io::Result<()> {
        if let Some(message) = &self.message {
            write_line(&mut self.out, &message.with_statuses())?;
        }
        self.out.flush()
    }
}

/// Reads token ids, as a JSON list or with whitespace or commas between them.
#[derive(Default)]
struct IdReader {
    /// The value of the digits that end the text so far.
    open: Option<u32>,
    count: usize,
}

impl IdReader {
    fn read(&mut self, text: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for character in text.chars() {
            let index = self.count + ids.len();
            if let Some(digit) = character.to_digit(10) {
                let id = self
                    .open
                    .unwrap_or(0)
                    .checked_mul(10)
                    .and_then(|tens| tens.checked_add(digit));
                self.open = Some(id.with_context(|| {
                    format!("the token id at index {index} is not in any vocabulary")
                })?);
            } else if character.is_whitespace() || "[],".contains(character) {
                ids.extend(self.open.take());
            } else {
                bail!(
                    "with --tokenizer the input is token ids, but it has {character:?} at index {index}"
                );
            }
        }
        self.count += ids.len();
        Ok(ids)
    }
}
