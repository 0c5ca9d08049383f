//! Makes grammars for a format, and runs them in real engines.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use toolsift_schema::{Constraint, Fit, MaskCompiler, Masks, Requirements, Schemas};
use toolsift_template::{Format, Model, Piece, Samples};

use crate::support::*;

/// A parser's format, for a model with a token for each byte.
pub struct Bench {
    model: Model,
    format: Format,
    compiler: MaskCompiler,
    gbnf: Option<RefCell<Child>>,
}

impl Bench {
    pub fn new(parser: &str, markers: &[&str]) -> Self {
        let model = byte_model(PLAIN_TEMPLATE, markers);
        let (parser, detected) = (CATALOG.find(parser).unwrap(), CATALOG.find("auto").unwrap());
        let samples = Samples::new(model.template());
        let start = |program| {
            let mut command = Command::new(program);
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            RefCell::new(command.spawn().unwrap())
        };
        Self {
            format: Format::new(&model, &samples, parser, None, &detected).unwrap(),
            compiler: MaskCompiler::new(&model).unwrap(),
            gbnf: std::env::var_os("GBNF_ENGINE").map(start),
            model,
        }
    }

    pub fn hermes() -> Self {
        Self::new("hermes", &[])
    }

    pub fn with_requirements<T>(&self, body: Value, read: impl FnOnce(Requirements) -> T) -> T {
        let request = request(body);
        read(Requirements {
            request: &request,
            schemas: &Schemas::new(&request).unwrap(),
            format: &self.format,
            tokens: self.model.control_tokens(),
            open_reasoning: None,
            prompt: "",
        })
    }

    pub fn answers(&self, schema: &Value) -> Constraint {
        self.with_requirements(answer_body(schema), |it| it.constraint().unwrap())
    }

    /// The grammar of calls to a tool `f`.
    pub fn calls(&self, parameters: &Value, fit: Fit) -> Constraint {
        let body = json!({"tools": [tool("f", parameters.clone(), false)]});
        self.with_requirements(body, |it| it.calls(Some("f"), fit).unwrap())
    }

    /// A call to `f`, as the format writes it.
    pub fn call(&self, arguments: &Value) -> String {
        let framing = self.format.framing.as_ref().unwrap();
        framing.render(&[("f", arguments.as_object().unwrap())])
    }

    pub fn tokens(&self, text: &str) -> Vec<u32> {
        let ids = |piece| match piece {
            Piece::Text(text) => text.bytes().map(u32::from).collect(),
            Piece::Token(id) => vec![id],
        };
        let pieces = self.model.control_tokens().split(text);
        pieces.into_iter().flat_map(ids).collect()
    }

    /// Hands the grammar to each engine. It replaces the one before it.
    pub fn load(&self, constraint: &Constraint) -> Loaded<'_> {
        let gbnf = constraint.gbnf();
        assert_ne!(self.ask("grammar", &gbnf), Some(false), "{gbnf}");
        Loaded {
            bench: self,
            masks: self.compiler.compile(constraint).unwrap(),
        }
    }

    fn ask(&self, kind: &str, text: &str) -> Option<bool> {
        let mut engine = self.gbnf.as_ref()?.borrow_mut();
        let record = format!("{kind} {}\n{text}", text.len());
        (engine.stdin.as_mut().unwrap().write_all(record.as_bytes())).unwrap();
        let mut answer = String::new();
        let mut output = BufReader::new(engine.stdout.as_mut().unwrap());
        assert_ne!(output.read_line(&mut answer).unwrap(), 0, "{record}");
        Some(answer.trim() == "yes")
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        // Waiting closes the engine's input, which ends it.
        self.gbnf.take().map(|engine| engine.into_inner().wait());
    }
}

pub struct Loaded<'a> {
    bench: &'a Bench,
    pub masks: Masks,
}

pub fn allows(masks: &mut Masks, token: u32) -> bool {
    masks.allowed().unwrap()[token as usize / 32] >> (token % 32) & 1 == 1
}

impl Loaded<'_> {
    /// Whether llguidance matches the text, and then whether the GBNF engine does.
    pub fn verdicts(&self, text: &str) -> Vec<bool> {
        let mut masks = self.masks.clone();
        let mut tokens = self.bench.tokens(text).into_iter();
        let lark = tokens.all(|token| masks.accept(token).is_ok()) && allows(&mut masks, END);
        let gbnf = self.bench.ask("text", text);
        [lark].into_iter().chain(gbnf).collect()
    }

    pub fn accepts(&self, text: &str) -> bool {
        !self.verdicts(text).contains(&false)
    }

    #[track_caller]
    pub fn check(&self, accepted: &[impl AsRef<str>], refused: &[impl AsRef<str>]) {
        let mut wrong = Vec::new();
        let accepted = accepted.iter().map(|text| (text.as_ref(), true));
        for (text, expected) in accepted.chain(refused.iter().map(|text| (text.as_ref(), false))) {
            let verdicts = self.verdicts(text);
            if verdicts.contains(&!expected) {
                wrong.push(format!("{text:?} should be {expected}: {verdicts:?}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

pub fn answer_body(schema: &Value) -> Value {
    let format = json!({"type": "json_schema", "json_schema": {"name": "s", "schema": schema}});
    json!({"response_format": format})
}

/// Reads a schema as that of a request's answer.
pub fn read(schema: &Value) -> Schemas {
    Schemas::new(&request(answer_body(schema))).unwrap()
}

pub fn is_valid(schemas: &Schemas, value: &Value) -> bool {
    let schema = schemas.answer().unwrap();
    schema.validate(&value.to_string()).is_ok()
}
