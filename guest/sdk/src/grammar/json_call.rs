//! A call as a JSON object that holds its name and its arguments.

use super::form::{Grammar, Markers};
use super::section::Section;
use crate::failure::{Failure, Reading};
use crate::hold::SCALARS_END;
use crate::json::{self, Members, Syntax};
use crate::reader::{Reader, Suspicion};
use crate::wit::{ArgumentStyle, DiagnosticKind, Framing};
use crate::writer::Stage;

/// `{"name": ..., "arguments": {...}}`.
pub const JSON_CALL: JsonCall = JsonCall::new("{\"name\": \"{name}\"", ", \"arguments\": ");
/// An array of [`JSON_CALL`].
pub const JSON_LIST: Section = Section::all(&["["], &["]"], &[&JSON_CALL]).between(", ");

const NAME_KEYS: [&str; 2] = ["name", "tool_name"];
const ARGUMENT_KEYS: [&str; 3] = ["arguments", "parameters", "args"];
const ID_KEYS: [&str; 2] = ["id", "call_id"];
/// Members that only count or label the call.
const LABEL_KEYS: [&str; 3] = ["type", "index", "tool_call_id"];

type Renamings<'a> = &'a [(String, &'a str)];

/// An object with a name and arguments, under any of their usual keys and in either order.
#[derive(Clone, Copy)]
pub struct JsonCall {
    up_to_name: &'static str,
    up_to_arguments: &'static str,
    syntax: Syntax,
}

/// What has been read of the object.
#[derive(Default)]
struct Head {
    name: Option<String>,
    /// The `type` member, which is the name if there is no other.
    kind: Option<String>,
    id: Option<String>,
    has_counter: bool,
    /// Arguments that came before the name.
    arguments: Option<String>,
    /// Members with no meaning here. They are the arguments if there are no others.
    others: String,
    other_members: Members,
    /// The objects that are open: two if the call is nested under `function`.
    depth: usize,
    is_started: bool,
}

impl Head {
    fn start(&mut self, reader: &Reader) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.is_started, true) {
            let kind = self.kind.as_ref().filter(|kind| *kind != "function");
            let name = self.name.as_ref().or(kind);
            let name = name.ok_or_else(|| reader.expected("a `name` member"))?;
            reader.start_call(name, self.id.as_deref())?;
        }
        Ok(())
    }

    /// Ends the call with the arguments that were held.
    fn end(&mut self, reader: &Reader) -> Result<(), Failure> {
        self.start(reader)?;
        match (&self.arguments, self.others.is_empty()) {
            (Some(_), _) => reader.mended("took the arguments from before the name"),
            (None, true) => reader.mended("read the missing arguments as none"),
            (None, false) => reader.mended_markup("took the arguments from beside the name"),
        }
        let members = self.arguments.as_ref().unwrap_or(&self.others);
        Members::default().write_captured(reader, members);
        reader.end_call();
        Ok(())
    }
}

impl JsonCall {
    /// Takes the model's usual text up to the end of the name, and from there to the arguments.
    pub const fn new(up_to_name: &'static str, up_to_arguments: &'static str) -> Self {
        Self {
            up_to_name,
            up_to_arguments,
            syntax: Syntax::Json,
        }
    }

    /// Reads Python literals in place of JSON.
    pub const fn python(self) -> Self {
        Self {
            syntax: Syntax::Python,
            ..self
        }
    }

    /// Reads a call in which the first key of each pair in `keys` stands for the second.
    #[inline(never)]
    pub fn read_renamed<'a>(&'a self, reader: &'a Reader, keys: Renamings<'a>) -> Reading<'a> {
        Box::pin(self.read_object(reader, keys))
    }

    async fn read_object(&self, reader: &Reader, keys: Renamings<'_>) -> Result<(), Failure> {
        reader.anticipate(&[self.up_to_name]);
        reader.expect(b'{').await?;
        let mut head = Head {
            depth: 1,
            ..Head::default()
        };
        while let Some(key) = self.next_key(reader).await? {
            let renamed = keys.iter().find(|(own, _)| *own == key);
            let key = renamed.map_or(key, |&(_, usual)| usual.into());
            if self.read_member(reader, key, &mut head).await? {
                return self.read_tail(reader, head.depth).await;
            }
        }
        if reader.is_doubtful() && (head.id.is_some() || head.has_counter) {
            return Err(Failure::Mismatch);
        }
        head.end(reader)?;
        self.read_tail(reader, head.depth - 1).await
    }

    /// The next member's key, or `None` after the closing brace.
    async fn next_key(&self, reader: &Reader) -> Result<Option<String>, Failure> {
        let is_first = reader.previous_byte() == b'{';
        match reader.skip_space().await? {
            b',' => reader.advance(1),
            b'"' | b'\'' if !is_first => reader.mended_markup("added the missing `,`"),
            _ => {}
        }
        if reader.skip_space().await? == b'}' {
            reader.advance(1);
            return Ok(None);
        }
        json::read_key(reader, self.syntax).await.map(Some)
    }

    /// Reads a member's value. True if that ended the call.
    async fn read_member(
        &self,
        reader: &Reader,
        key: String,
        head: &mut Head,
    ) -> Result<bool, Failure> {
        let is_doubtful = reader.is_doubtful();
        let is_id = ID_KEYS.contains(&&*key);
        if NAME_KEYS.contains(&&*key) && head.name.is_none() {
            let name = head
                .name
                .insert(json::read_text(reader, self.syntax).await?);
            if is_doubtful {
                reader.anticipate(&[self.up_to_arguments, "{"]);
                return reader.offered(name).map(|_| false).ok_or(Failure::Mismatch);
            }
            head.start(reader)?;
            reader.anticipate_until(&[self.up_to_arguments, "{\"{key}\":"], &SCALARS_END);
            if head.arguments.is_some() {
                return head.end(reader).map(|()| true);
            }
        } else if ARGUMENT_KEYS.contains(&&*key) && head.arguments.is_none() {
            return self.read_arguments(reader, head).await;
        } else if key == "type" {
            head.kind = Some(json::read_text(reader, self.syntax).await?);
        } else if (is_id || LABEL_KEYS.contains(&&*key)) && !(is_doubtful && head.name.is_some()) {
            let value = self.capture_value(reader).await?;
            head.id = json::slices::string(&value)
                .filter(|_| is_id)
                .map(String::from)
                .or(head.id.take());
            head.has_counter = true;
        } else if is_doubtful {
            return Err(Failure::Mismatch);
        } else if key == "function" && head.name.is_none() && reader.skip_space().await? == b'{' {
            reader.advance(1);
            head.depth += 1;
        } else {
            reader.spoil_trial();
            let value = self.capture_value(reader).await?;
            let member = async {
                head.other_members.key(reader, key);
                reader.write(&value);
                head.other_members.end_value(reader);
                Ok(())
            };
            let member = reader.capture(member).await?;
            head.others.push_str(&member);
        }
        Ok(false)
    }

    async fn read_arguments(&self, reader: &Reader, head: &mut Head) -> Result<bool, Failure> {
        if head.name.is_none()
            && head
                .kind
                .as_ref()
                .is_none_or(|kind| reader.offered(kind).is_none())
        {
            let arguments = json::read_arguments(reader, self.syntax);
            head.arguments = Some(reader.capture(arguments).await?);
            return Ok(false);
        }
        if reader.is_doubtful() {
            reader.sees(&["{", "\"{", "'{", "\"\"", "null"]).await?;
        }
        head.start(reader)?;
        reader.settle();
        json::read_arguments(reader, self.syntax).await?;
        reader.end_call();
        Ok(true)
    }

    async fn capture_value(&self, reader: &Reader) -> Result<String, Failure> {
        reader.capture(json::read_value(reader, self.syntax)).await
    }

    /// Reads what follows the arguments in `depth` open objects.
    async fn read_tail(&self, reader: &Reader, depth: usize) -> Result<(), Failure> {
        for _ in 0..depth {
            let outcome = match reader.skip_space().await {
                Ok(b'}') => reader.expect(b'}').await,
                _ => Box::pin(self.skip_members(reader)).await,
            };
            match outcome {
                Ok(()) => reader.settle(),
                Err(failure) if reader.stage() == Stage::Open => return Err(failure),
                Err(Failure::Cut) => {
                    reader.spoil_trial();
                    reader.settle_rest();
                }
                Err(Failure::Mismatch) => {
                    // The brace may be missing further in, and then the arguments are not as read.
                    reader.rewind(0);
                    reader.suspect(Suspicion::Delimiter).await;
                    reader.added_closer("}");
                    break;
                }
            }
        }
        Ok(())
    }

    /// Reads the members after the arguments, and the closing brace.
    async fn skip_members(&self, reader: &Reader) -> Result<(), Failure> {
        let mut left_out = Vec::new();
        while b",}".contains(&reader.skip_space().await?) {
            let start = reader.position();
            let Some(key) = self.next_key(reader).await? else {
                for message in left_out {
                    reader.spoil_trial();
                    reader.diagnose(DiagnosticKind::Other, message);
                }
                return Ok(());
            };
            let is_label = ID_KEYS.contains(&&*key) || LABEL_KEYS.contains(&&*key);
            if !is_label && reader.tool().is_some_and(|tool| tool.declares(&key)) {
                reader.rewind(start);
                reader.reopen_call();
                return Err(reader.expected("no argument after the end of the arguments"));
            }
            let value = self.capture_value(reader).await?;
            if !is_label {
                left_out.push(["`", &key, "` after the arguments was left out: ", &value].concat());
            }
        }
        reader.note_expected_byte(b'}');
        Err(Failure::Mismatch)
    }
}

impl Grammar for JsonCall {
    fn markers(&self) -> Markers {
        Markers::new(&["{ \"", "{ '"], &[])
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        self.read_renamed(reader, &[])
    }

    fn framing(&self) -> Option<Framing> {
        Some(Framing {
            calls_open: String::new(),
            call_open: [self.up_to_name, self.up_to_arguments].concat(),
            arguments: ArgumentStyle::Json,
            call_close: "}".into(),
            call_separator: String::new(),
            calls_close: String::new(),
            parallel: true,
        })
    }
}
