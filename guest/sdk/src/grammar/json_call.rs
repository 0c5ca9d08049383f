//! A call as a JSON object that holds its name and its arguments.

use super::{Grammar, Markers, Reading, Section};
use crate::json::{self, Members, Syntax};
use crate::reader::SCALARS_END;
use crate::wit::{ArgumentStyle, DiagnosticKind, Framing};
use crate::{Failure, Reader};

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
            reader.start_call(
                self.name.as_ref().or(kind).ok_or(Failure::Mismatch)?,
                self.id.as_deref(),
            )?;
        }
        Ok(())
    }

    /// Ends the call with the arguments that were held.
    fn end(&mut self, reader: &Reader) -> Result<(), Failure> {
        self.start(reader)?;
        reader.mended(match (&self.arguments, self.others.is_empty()) {
            (Some(_), _) => "arguments before the name",
            (None, true) => "missing arguments",
            (None, false) => "arguments beside the name",
        });
        reader.write(self.arguments.as_ref().unwrap_or(&self.others));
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
        reader.foresee([self.up_to_name, "", ""]);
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
        if reader.skip_space().await? == b',' {
            reader.advance(1);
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
                reader.foresee([self.up_to_arguments, "{", ""]);
                return reader.offered(name).map(|_| false).ok_or(Failure::Mismatch);
            }
            head.start(reader)?;
            reader.foresee_until([self.up_to_arguments, "{\"{key}\":", ""], &SCALARS_END);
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
            reader.peek_tag(&["{", "\"{", "'{", "\"\"", "null"]).await?;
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

    /// Reads what follows the arguments in `depth` open objects. The call is complete already, so
    /// whatever does not fit is left to be read as text.
    async fn read_tail(&self, reader: &Reader, depth: usize) -> Result<(), Failure> {
        for _ in 0..depth {
            match self.skip_members(reader).await {
                Ok(()) => reader.settle(),
                Err(Failure::Cut) => reader.settle_rest(),
                Err(Failure::Mismatch) => {
                    reader.rewind(0);
                    return Ok(());
                }
            }
        }
        // A brace too many before the closing tag has one reading.
        if !reader.wrapper_closers.get().is_empty() {
            if reader.tag(&["}"]).await.is_ok()
                && reader.peek_tag(reader.wrapper_closers.get()).await.is_ok()
            {
                reader.settle();
            }
            reader.rewind(0);
        }
        Ok(())
    }

    async fn skip_members(&self, reader: &Reader) -> Result<(), Failure> {
        while b",}".contains(&reader.skip_space().await?) {
            let Some(key) = self.next_key(reader).await? else {
                return Ok(());
            };
            let value = self.capture_value(reader).await?;
            if !ID_KEYS.contains(&&*key) && !LABEL_KEYS.contains(&&*key) {
                reader.diagnose(
                    DiagnosticKind::Other,
                    format!("`{key}` after the arguments was left out: {value}"),
                );
            }
        }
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
