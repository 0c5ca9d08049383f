//! Models, parsers, and a generator that plays a script.

use std::sync::{Arc, LazyLock, Mutex};

use futures::executor::block_on;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use toolsift::{Catalog, Message, Parsers};
use toolsift_api::chat_completions::ChatRequest;
use toolsift_api::{Error, Event, Finish, Request, Usage};
use toolsift_chat::*;
use toolsift_template::{Model, ModelFiles};

pub static CATALOG: LazyLock<Arc<Catalog>> =
    LazyLock::new(|| Parsers::builtin().unwrap().catalog());

pub static GRANITE_FILES: LazyLock<ModelFiles> = LazyLock::new(|| {
    let location = toolsift_hub::ModelFiles::locate("ibm-granite/granite-4.0-350m").unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let read = |name: &str| {
        let path = runtime.block_on(location.optional_file(name)).unwrap()?;
        Some((name.to_owned(), std::fs::read_to_string(path).unwrap()))
    };
    Model::FILES.into_iter().filter_map(read).collect()
});

pub static GRANITE: LazyLock<Model> = LazyLock::new(|| Model::from_files(&GRANITE_FILES).unwrap());

/// Writes each message after its role, and nothing of tools or calls.
pub const PLAIN_TEMPLATE: &str = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|fin|>{% endfor %}\
    {% if add_generation_prompt %}<|assistant|>{% endif %}";

/// The id of `<|fin|>` in a [`byte_model`]. Its markers follow.
pub const END: u32 = 256;

/// A model with one token for each byte, and one for each of `markers`.
pub fn byte_model(template: &str, markers: &[&str]) -> Model {
    configured_byte_model(json!({"chat_template": template}), markers)
}

/// The same, with `config` as its `tokenizer_config.json`.
pub fn configured_byte_model(mut config: Value, markers: &[&str]) -> Model {
    config["eos_token"] = "<|fin|>".into();
    let pieces = (0..256).map(|byte| (format!("<0x{byte:02X}>"), json!(byte)));
    let added = ["<|fin|>"]
        .iter()
        .chain(markers)
        .zip(END..)
        .map(|(content, id)| {
            json!({"id": id, "content": content, "special": false, "normalized": true,
               "single_word": false, "lstrip": false, "rstrip": false})
        });
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": added.collect::<Value>(),
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": true, "vocab": pieces.collect::<Value>(), "merges": []},
    });
    let files = [
        ("tokenizer.json", tokenizer.to_string()),
        ("tokenizer_config.json", config.to_string()),
    ];
    Model::from_files(&files.map(|(name, text)| (name.to_owned(), text)).into()).unwrap()
}

/// The text of ids of a [`byte_model`], with each added token in «guillemets».
pub fn byte_text(model: &Model, ids: &[u32]) -> String {
    let bytes = ids.iter().flat_map(|&id| match u8::try_from(id) {
        Ok(byte) => vec![byte],
        Err(_) => format!("«{}»", model.added_tokens()[(id - END) as usize].1).into_bytes(),
    });
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into()
}

/// The lines of `granite-real.jsonl`, each with its request.
pub fn recorded_turns() -> Vec<(Value, Request)> {
    let lines = include_str!("../../../../tests/cases/granite-real.jsonl").lines();
    let cases = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let with_request = |case: Value| {
        let request =
            request(json!({"messages": case["reference"]["messages"], "tools": case["tools"]}));
        (case, request)
    };
    cases.map(with_request).collect()
}

pub fn ids(list: &Value) -> Vec<u32> {
    serde_json::from_value(list.clone()).unwrap()
}

/// Reads a chat-completions body. Without messages, it gets a question.
pub fn request(mut body: Value) -> Request {
    if body.get("messages").is_none() {
        body["messages"] = json!([{"role": "user", "content": "Go on."}]);
    }
    ChatRequest::read(body.to_string().as_bytes())
        .unwrap()
        .request
}

pub fn tool(name: &str, parameters: Value, strict: bool) -> Value {
    json!({"type": "function", "function": {"name": name, "parameters": parameters, "strict": strict}})
}

pub const IDS: Capabilities = Capabilities {
    context_length: Some(100_000),
    takes_ids: true,
    gives_ids: true,
    constrains: true,
};
pub const TEXT: Capabilities = Capabilities {
    context_length: None,
    takes_ids: false,
    gives_ids: false,
    constrains: false,
};

pub type Script = Vec<Result<Output, Error>>;

pub fn end(stopped: bool) -> Result<Output, Error> {
    Ok(Output::End {
        stopped,
        usage: Usage::default(),
    })
}

/// `text`, a character at a time, and no end.
pub fn characters(text: &str) -> Script {
    text.chars()
        .map(|character| {
            Ok(Output::Text {
                text: character.into(),
                ids: Vec::new(),
            })
        })
        .collect()
}

/// `text`, and then the end of the model's turn.
pub fn saying(text: &str) -> Script {
    [characters(text), vec![end(true)]].concat()
}

/// Plays what a function makes of each job, and keeps the jobs.
struct Player {
    capabilities: Capabilities,
    play: Box<dyn Fn(&Job) -> Script + Send + Sync>,
    jobs: Mutex<Vec<Job>>,
}

impl Generator for Player {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn constrains_by_id(&self) -> bool {
        true
    }

    fn generate(&self, job: Job) -> BoxFuture<'_, Result<Generation, Error>> {
        let script = (self.play)(&job);
        self.jobs.lock().unwrap().push(job);
        Box::pin(async { Ok(stream::iter(script).boxed()) })
    }
}

/// A chat with a scripted generator.
pub struct Stage {
    pub chat: Chat,
    player: Arc<Player>,
}

/// All that came of one turn.
pub struct Played {
    pub job: Job,
    /// The jobs after the first.
    pub repairs: Vec<Job>,
    pub events: Vec<Event>,
    pub reply: Message,
    pub ending: Result<Finish, Error>,
}

impl Stage {
    pub fn new(
        model: &Model,
        capabilities: Capabilities,
        play: impl Fn(&Job) -> Script + Send + Sync + 'static,
    ) -> Self {
        Self::with_options(model, capabilities, Options::default(), play)
    }

    pub fn with_options(
        model: &Model,
        capabilities: Capabilities,
        options: Options,
        play: impl Fn(&Job) -> Script + Send + Sync + 'static,
    ) -> Self {
        let player = Arc::new(Player {
            capabilities,
            play: Box::new(play),
            jobs: Mutex::default(),
        });
        let chat = Chat::new(model.clone(), player.clone(), || CATALOG.clone(), options).unwrap();
        Self { chat, player }
    }

    pub fn silent(model: &Model, capabilities: Capabilities) -> Self {
        Self::new(model, capabilities, |_| vec![end(false)])
    }

    pub fn try_play(&self, request: Request) -> Result<Played, Error> {
        let items: Vec<_> = block_on(block_on(self.chat.turn(request))?.collect());
        let ending = match items.last().unwrap() {
            Ok(Event::Finish(finish)) => Ok(finish.clone()),
            Ok(other) => panic!("the turn ended with {other:?}"),
            Err(error) => Err(error.clone()),
        };
        let events: Vec<Event> = items.into_iter().flatten().collect();
        let mut reply = Message::default();
        for event in &events {
            if let Event::Delta(delta) = event {
                reply.add(delta.as_ref());
            }
        }
        let mut jobs = std::mem::take(&mut *self.player.jobs.lock().unwrap());
        Ok(Played {
            job: jobs.remove(0),
            repairs: jobs,
            events,
            reply,
            ending,
        })
    }

    pub fn play(&self, request: Request) -> Played {
        self.try_play(request).unwrap()
    }
}

impl Played {
    pub fn prompt_ids(&self) -> &[u32] {
        let Prompt::Ids(ids) = &self.job.prompt else {
            panic!("the prompt is text")
        };
        ids
    }

    pub fn prompt_text(&self) -> &str {
        let Prompt::Text(text) = &self.job.prompt else {
            panic!("the prompt is ids")
        };
        text
    }

    pub fn reason(&self) -> &'static str {
        self.ending.as_ref().unwrap().finish_reason()
    }
}

/// The tags of a parser's framing that hold no placeholder, for a vocabulary to have as tokens.
pub fn fixed_tags(parser: &toolsift::Parser) -> Vec<String> {
    let framing = serde_json::to_string(&parser.dialect().framing).unwrap();
    let tags = framing
        .split_inclusive('>')
        .filter_map(|part| Some(part[part.rfind('<')?..].to_owned()));
    let mut tags: Vec<_> = tags
        .filter(|tag| tag.ends_with('>') && !tag.contains(['{', '"', '\\']) && tag != "<|fin|>")
        .collect();
    tags.sort();
    tags.dedup();
    tags
}
