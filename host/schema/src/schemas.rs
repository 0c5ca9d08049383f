//! The schemas of one request, and the limits on them.

use std::collections::HashMap;
use std::sync::OnceLock;

use toolsift_api::{Error, Request};
use toolsift_stream::Tool;

use crate::Schema;

/// The most JSON text in one schema. That is about 300,000 tokens of prompt.
const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// The most JSON text in all the schemas of a request.
const MAX_REQUEST_BYTES: usize = 4 << 20;

/// The most patterns that are compiled for a request. A schema's equal patterns count once.
const MAX_PATTERNS: usize = 1024;

const NO_ARGUMENTS: &str = r#"{"type": "object", "properties": {}}"#;

/// The schemas of a request's tools and of its answer.
#[derive(Debug, Default)]
pub struct Schemas {
    tools: HashMap<String, ToolSchema>,
    answer: Option<Schema>,
}

/// Most turns look at one tool or at none, so only a strict tool is read at once.
#[derive(Debug)]
struct ToolSchema {
    json: String,
    schema: OnceLock<Schema>,
}

impl Schemas {
    /// Refuses schemas that are too large, and those that must be enforced but cannot be.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let mut schemas = Self::default();
        let mut totals = Totals::default();
        for (index, tool) in request.offered_tools().iter().enumerate() {
            let refuse = |cause| {
                let message = format!("the schema of the tool {:?} {cause}", tool.name);
                Error::invalid(format!("tools[{index}]"), message)
            };
            let entry = ToolSchema::new(tool, &mut totals).map_err(refuse)?;
            // Of two tools with one name, the strict one decides.
            if tool.strict || !schemas.tools.contains_key(&tool.name) {
                schemas.tools.insert(tool.name.clone(), entry);
            }
        }
        if let Some(document) = request.response_format.schema() {
            let refuse = |cause| {
                let message = format!("the schema of `response_format` {cause}");
                Error::invalid("response_format", message)
            };
            let json = document.to_string();
            totals.add_bytes(json.len()).map_err(refuse)?;
            schemas.answer = Some(totals.read_strictly(&json).map_err(refuse)?);
        }
        Ok(schemas)
    }

    /// The schema of an offered tool's arguments.
    pub fn tool(&self, name: &str) -> Option<&Schema> {
        let ToolSchema { json, schema } = self.tools.get(name)?;
        Some(schema.get_or_init(|| parse(json).unwrap_or_else(|_| Schema::open())))
    }

    /// The schema that `response_format` gives the answer.
    pub fn answer(&self) -> Option<&Schema> {
        self.answer.as_ref()
    }
}

impl ToolSchema {
    fn new(tool: &Tool, totals: &mut Totals) -> Result<Self, String> {
        let json = match tool.has_schema {
            true => tool.parameters.as_str(),
            false => NO_ARGUMENTS,
        };
        totals.add_bytes(json.len())?;
        let schema = match tool.strict {
            true => totals.read_strictly(json)?.into(),
            false => OnceLock::new(),
        };
        let json = json.into();
        Ok(Self { json, schema })
    }
}

/// What a request's schemas have used of the limits. An error ends a sentence about one schema.
#[derive(Default)]
struct Totals {
    bytes: usize,
    patterns: usize,
}

impl Totals {
    fn add_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if bytes > MAX_SCHEMA_BYTES {
            Err(format!(
                "has {bytes} bytes, and the limit is {MAX_SCHEMA_BYTES}"
            ))
        } else if self.bytes > MAX_REQUEST_BYTES {
            Err(format!(
                "takes the request past its limit of {MAX_REQUEST_BYTES} bytes of schemas"
            ))
        } else {
            Ok(())
        }
    }

    fn read_strictly(&mut self, json: &str) -> Result<Schema, String> {
        let schema = parse(json).map_err(|cause| format!("cannot be read: {cause}"))?;
        self.patterns += schema.pattern_count();
        if self.patterns > MAX_PATTERNS {
            return Err(format!(
                "takes the request past its limit of {MAX_PATTERNS} patterns"
            ));
        }
        match schema.validator() {
            Ok(_) => Ok(schema),
            Err(cause) => Err(format!("cannot be enforced: {cause}")),
        }
    }
}

/// The parser refuses more than 128 levels, which bounds every walk through the document.
fn parse(json: &str) -> serde_json::Result<Schema> {
    Ok(Schema::new(serde_json::from_str(json)?, json.len()))
}
