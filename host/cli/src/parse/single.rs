//! Parses one generation as it arrives.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::{Context, Result, bail};
use serde_json::json;
use toolsift::guest::printable;
use toolsift::{Delta, Deltas, Error, Message, Options, Parsers};

use super::{Args, write_line};
use crate::input::TextReader;

pub fn run(args: &Args, parsers: &Parsers, options: &Options) -> Result<()> {
    let mut stream = parsers.find(&args.parser)?.open(options)?;
    let mut reader = TextReader::open(&args.file)?;
    let mut printer = Printer {
        out: BufWriter::new(io::stdout().lock()),
        message: (!args.stream).then(Message::default),
    };
    let mut ids = options.vocabulary.is_some().then(IdReader::default);
    while let Some(text) = reader.read()? {
        printer.take(match &mut ids {
            Some(ids) => stream.push_tokens(&ids.read(text)?),
            None => stream.push_text(text),
        })?;
    }
    if let Some(ids) = &mut ids {
        printer.take(stream.push_tokens(&ids.read("\n")?))?;
    }
    printer.take(stream.finish(args.finish))?;
    Ok(printer.print_message()?)
}

struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    /// Absent when deltas are printed instead.
    message: Option<Message>,
}

impl Printer {
    fn take(&mut self, pushed: Result<Deltas<'_>, Error>) -> Result<()> {
        if let Err(Error::Failed(failure)) = &pushed {
            let answer = json!({ "error": failure.to_string(), "message": self.message, "undelivered": failure.undelivered });
            write_line(&mut self.out, &answer)?;
        }
        for delta in pushed? {
            match delta {
                Delta::Diagnostic { message, .. } => eprintln!("note: {}", printable(message)),
                Delta::CallEnd {
                    index,
                    complete: false,
                } => eprintln!("note: call {index} is incomplete; do not run it"),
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
            write_line(&mut self.out, message)?;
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
