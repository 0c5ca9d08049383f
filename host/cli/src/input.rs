//! Reading the files that users name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use toolsift::Tool;

const READ_BYTES: usize = 64 << 10;

/// Opens a file, or stdin for `-`.
pub fn open(path: &Path) -> Result<BufReader<Box<dyn Read>>> {
    if path == "-" {
        return Ok(BufReader::with_capacity(READ_BYTES, Box::new(io::stdin())));
    }
    let file = File::open(path).with_context(|| cannot_read(path))?;
    Ok(BufReader::with_capacity(READ_BYTES, Box::new(file)))
}

pub fn cannot_read(path: &Path) -> String {
    if path == "-" {
        "cannot read stdin".into()
    } else {
        format!("cannot read {}", path.display())
    }
}

/// Reads a whole text file.
pub fn read_text(path: &Path) -> Result<String> {
    let mut reader = TextReader::open(path)?;
    let mut text = String::new();
    while let Some(more) = reader.read()? {
        text.push_str(more);
    }
    Ok(text)
}

/// Reads a list of tools or a whole chat request.
pub fn read_tools(path: &Path) -> Result<Option<Arc<[Tool]>>> {
    toolsift::read_tools(&read_text(path)?)
        .with_context(|| format!("cannot use the tools in {}", path.display()))
}

/// Reads text as it arrives: UTF-8, or what a byte order mark says.
pub struct TextReader<'a> {
    path: &'a Path,
    source: BufReader<Box<dyn Read>>,
    /// Absent after the end.
    decoder: Option<Decoder>,
    text: String,
    bytes_read: usize,
    line: usize,
}

impl<'a> TextReader<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let decoder = Some(UTF_8.new_decoder());
        Ok(Self {
            path,
            source: open(path)?,
            decoder,
            text: String::new(),
            bytes_read: 0,
            line: 1,
        })
    }

    /// The next whole characters, or `None` after the end.
    pub fn read(&mut self) -> Result<Option<&str>> {
        let Some(decoder) = &mut self.decoder else {
            return Ok(None);
        };
        let bytes = self
            .source
            .fill_buf()
            .with_context(|| cannot_read(self.path))?;
        let is_last = bytes.is_empty();
        self.text.clear();
        self.text.reserve(
            decoder
                .max_utf8_buffer_length(bytes.len())
                .unwrap_or_default(),
        );
        let (result, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut self.text, is_last);
        self.source.consume(read);
        self.bytes_read += read;
        self.line += self.text.bytes().filter(|&byte| byte == b'\n').count();
        if let DecoderResult::Malformed(length, after) = result {
            let offset = self.bytes_read - usize::from(length + after);
            let (encoding, line) = (decoder.encoding().name(), self.line);
            bail!(
                "{}: invalid {encoding} on line {line}, at byte offset {offset}",
                cannot_read(self.path)
            );
        }
        if is_last {
            self.decoder = None;
        }
        Ok(Some(&self.text))
    }
}
