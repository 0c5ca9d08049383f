//! Arguments that one pattern finds, each with a key and an unquoted value.

use serde_json::Value as Spec;
use toolsift_sdk::json::Members;
use toolsift_sdk::untyped::Value;
use toolsift_sdk::{ByteSet, Failure, Reader, Stops, Tool, Types};

use super::regex::{Found, Regex};

/// What may stand between two arguments, although the pattern says nothing of it.
const FILLERS: [&str; 3] = ["<{id}>", ",", ";"];

pub struct Tags {
    /// The pattern before the value, and after it.
    open: Regex,
    close: Regex,
    options: Spec,
    always_strips: bool,
}

impl Tags {
    pub fn xml(options: &Spec) -> Result<Self, String> {
        let pattern = options["tag_pattern"].as_str();
        Self::new(pattern.ok_or("`tag_pattern` is missing")?, options, false)
    }

    pub fn lines(options: &Spec, call_close: Option<&str>) -> Result<Self, String> {
        let separator = |key: &str, usual| Regex::escape(options[key].as_str().unwrap_or(usual));
        let (line, pair) = (separator("line_sep", "\n"), separator("kv_sep", ":"));
        let close = call_close.unwrap_or(r"\Z");
        let pattern =
            format!(r"(?P<key>(?:(?!{line}).)+?){pair}(?P<value>.*?)(?:{line}|(?={close})|\Z)");
        Self::new(&pattern, options, options["strip"] != false)
    }

    fn new(pattern: &str, options: &Spec, always_strips: bool) -> Result<Self, String> {
        let tag = Regex::new(pattern)?;
        let value = tag
            .group("value")
            .filter(|&value| tag.group("key").is_some_and(|key| key < value));
        let (open, close) = value
            .and_then(|value| tag.around(value))
            .ok_or("`tag_pattern` must always match a group `key` and then a group `value`")?;
        Ok(Self {
            open,
            close,
            options: options.clone(),
            always_strips,
        })
    }

    pub fn literals(&self) -> String {
        self.open.literals() + &self.close.literals()
    }

    /// Reads arguments up to `call_close`, which is left unread.
    pub async fn read(&self, reader: &Reader, call_close: Option<&Regex>) -> Result<(), Failure> {
        let opens = self.open.and_starts(ByteSet::NONE);
        let next = call_close.map_or(opens, |close| close.and_starts(opens));
        let mut members = Members::default();
        loop {
            if let Err(cut) = reader.skip_space().await {
                let is_whole =
                    !members.is_empty() || reader.tool().is_some_and(Tool::takes_no_arguments);
                return (is_whole && reader.turn_stopped()).then_some(()).ok_or(cut);
            }
            if let Some(close) = call_close
                && close.peek(reader, &Found::default(), false).await.is_ok()
            {
                return Ok(());
            }
            let tag = match self.open.read(reader).await {
                Ok(tag) => tag,
                Err(failure) => {
                    let worse = |other| match failure {
                        Failure::Cut => failure,
                        Failure::Mismatch => other,
                    };
                    reader.skip_tag(&FILLERS).await.map_err(worse)?;
                    reader.settle();
                    continue;
                }
            };
            let key = tag
                .group(self.open.group("key"))
                .unwrap_or_default()
                .trim_ascii();
            let (types, strips) = self.typing(reader, &tag, key);
            members.key(reader, key.into());
            self.read_value(reader, &tag, Value::new(reader, types), strips, next)
                .await?;
            members.end_value(reader);
        }
    }

    /// The types that a value may have, and whether whitespace at its ends is dropped.
    fn typing(&self, reader: &Reader, tag: &Found, key: &str) -> (Types, bool) {
        let choice = &self.options["value_parser_by"];
        let label = choice["group"]
            .as_str()
            .and_then(|group| tag.group(self.open.group(group)));
        let parser = label
            .and_then(|label| choice["parsers"].get(label))
            .unwrap_or(&self.options["value_parser"]);
        let is_text = parser["name"].as_str().is_none_or(|name| name == "text");
        let asks_schema = choice.is_null() && (is_text || parser["args"]["allow_non_json"] == true);
        let declared = reader
            .tool()
            .filter(|_| asks_schema)
            .map(|tool| tool.argument_types(key));
        let types = declared
            .filter(|&types| types != Types::UNKNOWN)
            .unwrap_or(if is_text {
                Types::STRING
            } else {
                Types::UNKNOWN
            });
        (
            types,
            self.always_strips || !parser.is_null() && parser["args"]["strip"] != false,
        )
    }

    /// A closing tag counts only if one of the bytes `next` follows it, or the input ends.
    async fn read_value(
        &self,
        reader: &Reader,
        tag: &Found,
        mut value: Value<'_>,
        strips: bool,
        next: ByteSet,
    ) -> Result<(), Failure> {
        let stops = self.close.and_starts(ByteSet::NONE);
        let blank = if strips || self.close.follows_space {
            ByteSet::SPACE
        } else {
            ByteSet::NONE
        };
        // The value is written up to `start`, and only blanks stand between there and the position.
        let (mut start, mut has_begun) = (reader.position(), !strips);
        loop {
            let scanned = reader.position();
            let at_stop = reader.scan(&stops);
            let stop = reader.position();
            let (last, leading) = {
                reader.with_since(scanned, |text| {
                    (
                        text.bytes().rposition(|byte| !blank.contains(byte)),
                        text.len() - text.trim_ascii_start().len(),
                    )
                })
            };
            if let Some(last) = last {
                reader.rewind(scanned + last + 1);
                value.add_since(if has_begun { start } else { scanned + leading });
                (start, has_begun) = (reader.position(), true);
                reader.advance(stop - start);
            }
            let has_more = match (at_stop, has_begun) {
                (true, _) => false,
                (false, true) => value.more(&Stops::at(stops), &blank).await,
                (false, false) => reader.more().await,
            };
            if has_more {
                // What the host has passed on meanwhile is written too.
                start += reader.position() - stop;
                continue;
            }
            if let Ok(close) = self.close.peek(reader, tag, false).await {
                let is_tag = reader.next_byte() == Some(b'<') && close.length > 0;
                reader.advance(close.length);
                if !is_tag
                    || reader
                        .skip_space()
                        .await
                        .ok()
                        .is_none_or(|byte| next.contains(byte))
                {
                    value.finish(true);
                    return Ok(());
                }
                reader.rewind(stop);
            }
            let character = reader.advance_character();
            if !character
                .is_some_and(|character| character.is_ascii() && blank.contains(character as u8))
            {
                value.add_since(if has_begun { start } else { stop });
                (start, has_begun) = (reader.position(), true);
            }
            if character.is_none() {
                value.start_string();
                return Err(Failure::Cut);
            }
        }
    }
}
