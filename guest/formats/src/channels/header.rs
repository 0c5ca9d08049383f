//! Harmony's message headers: a channel, a recipient and a content type, in any order, then `<|message|>`.

use toolsift_sdk::grammar::{Markers, Named, Reading, Scope};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::wit::{DiagnosticKind, Framing};
use toolsift_sdk::{Channel, Failure, Grammar, Reader};

const CHANNEL: &str = "<|channel|>{type}";
const RECIPIENT: &str = "to={name}";
const MESSAGE: &str = "<|message|>";
const OPENERS: Patterns = &["<|start|>", "<|channel|>", MESSAGE];
const PARTS: Patterns = &[
    CHANNEL,
    MESSAGE,
    RECIPIENT,
    "<|start|>assistant",
    "<|start|>",
    "<|constrain|>{type}",
    "<|constrain|>",
    "json",
    "code",
];
/// Listed so that a value with no closing tag does not run on into the next call.
const NEXT_CALL: &str = "<|start|>assistant to={name}";
/// More parts than any header has.
const MAX_PARTS: usize = 8;

/// What a message's recipient means.
pub enum Recipients {
    /// It is the tool that the body calls. Without one, the channel says what the body is.
    Tools(Named),
    /// It says who the text is for. Calls stand in the body, in this form.
    Roles(&'static dyn Grammar),
}

pub struct Header {
    pub terminators: Patterns,
    pub recipients: Recipients,
}

#[derive(Default)]
struct Address {
    channel: String,
    recipient: String,
}

impl Address {
    async fn read(&mut self, reader: &Reader, terminators: Patterns) -> Result<(), Failure> {
        for _ in 0..MAX_PARTS {
            // A message may be empty, and then its header need not end.
            if reader.sees(terminators).await.is_ok() {
                return Ok(());
            }
            let tag = reader.tag(PARTS).await?;
            match PARTS[tag.index] {
                MESSAGE => {
                    while reader.skip_tag_here(&[MESSAGE]).await.is_ok() {
                        reader.mended("dropped a repeated `<|message|>`");
                    }
                    return Ok(());
                }
                CHANNEL => self.channel = tag.detail,
                // At the very end of the input, the name may be the start of a longer one.
                RECIPIENT if reader.available() == 0 => return Err(Failure::Mismatch),
                RECIPIENT => self.recipient = tag.name,
                _ => {}
            }
        }
        Err(Failure::Mismatch)
    }

    /// The function that the message calls, if any. Built-in recipients are not functions.
    fn tool(&self, reader: &Reader) -> Option<&str> {
        let recipient = self.recipient.as_str();
        let is_built_in = recipient == "python"
            || ["browser.", "container."]
                .iter()
                .any(|group| recipient.starts_with(group));
        if is_built_in && reader.offered(recipient).is_none() {
            reader.diagnose(
                DiagnosticKind::Other,
                format!("the message to the built-in tool `{recipient}` is kept as text"),
            );
            return None;
        }
        Some(recipient.strip_prefix("functions.").unwrap_or(recipient)).filter(|&name| {
            !name.is_empty() && (name != "assistant" || reader.offered(name).is_some())
        })
    }
}

/// Whether the body of a message to the tool `name` is words, and no arguments.
async fn is_prose(reader: &Reader, name: &str) -> bool {
    let start = reader.position();
    let first = reader.skip_space().await;
    reader.rewind(start);
    let is_prose = match first {
        Ok(b'{' | b'[' | b'<') | Err(_) => false,
        Ok(b'"' | b'\'') => reader.sees(&["\"{key}\":", "\"{"]).await == Err(Failure::Mismatch),
        Ok(_) => true,
    };
    if is_prose {
        let message =
            format!("the message to `{name}` is kept as text: expected `{{`, found prose");
        reader.diagnose(DiagnosticKind::Other, message);
    }
    is_prose
}

impl Header {
    async fn read_message(&self, reader: &Reader) -> Result<(), Failure> {
        if reader.skip_tag(self.terminators).await.is_ok() {
            reader.switch(Channel::Content);
            return Ok(());
        }
        let is_marked = reader.next_byte() == Some(b'<');
        let lacks_start = !reader.follows_markup() && reader.sees_start(&[CHANNEL]).await.is_ok();
        let mut address = Address::default();
        match address.read(reader, self.terminators).await {
            Ok(()) => {}
            Err(Failure::Cut) if is_marked => reader.skip_rest(),
            Err(failure) => return Err(failure),
        }
        // Its recipient may be in the text before it, and then a call is lost.
        if lacks_start && reader.channel() == Channel::Content && address.recipient.is_empty() {
            let message = "expected `<|start|>` before this message's channel, found text";
            reader.diagnose(DiagnosticKind::Other, message.into());
        }
        let is_reasoning = match &self.recipients {
            Recipients::Roles(_) => ["self", "developer", ""].contains(&address.recipient.as_str()),
            Recipients::Tools(call) => match address.tool(reader) {
                Some(name) if !is_prose(reader, name).await => {
                    return call
                        .read_body(reader, name, None, true)
                        .await
                        .map(|()| reader.switch(Channel::Content));
                }
                _ => address.channel == "analysis",
            },
        };
        reader.switch(if is_reasoning {
            Channel::Reasoning
        } else {
            Channel::Content
        });
        if address.recipient == "user" {
            reader.address_user();
        }
        Ok(())
    }
}

impl Grammar for Header {
    fn markers(&self) -> Markers {
        let own = Markers {
            openers: [OPENERS, self.terminators].concat(),
            closers: Vec::new(),
            inner: [PARTS, &[NEXT_CALL]].concat(),
        };
        match &self.recipients {
            Recipients::Tools(call) => own.around(call.markers()),
            Recipients::Roles(_) => own,
        }
    }

    fn read<'a>(&'a self, reader: &'a Reader) -> Reading<'a> {
        Box::pin(self.read_message(reader))
    }

    fn scope(&self) -> Scope {
        Scope::STRUCTURAL
    }

    fn framing(&self) -> Option<Framing> {
        let call_separator = [self.terminators[0], "<|start|>assistant"].concat();
        Some(match &self.recipients {
            // The last terminator is a stop token, and so no part of the frame.
            Recipients::Tools(call) => Framing {
                call_close: String::new(),
                call_separator,
                ..call.framing()?
            },
            Recipients::Roles(calls) => {
                let framing = calls.framing()?;
                Framing {
                    call_open: [" ", RECIPIENT, MESSAGE, &framing.call_open].concat(),
                    call_separator,
                    ..framing
                }
            }
        })
    }
}
