//! What a `response_template` says, as far as a chat message has a place for it.

use serde_json::Value;
use toolsift_sdk::Channel;

use super::calls::Body;
use super::regex::Regex;

/// A control token, such as `<|start|>`.
const CONTROL_TOKEN: &str = r"<[|｜][^<>\s]*>";

pub struct Template {
    pub fields: Vec<Field>,
    /// Where text outside the fields goes.
    pub outside: Channel,
    /// What is dropped there.
    pub markup: Vec<Regex>,
}

pub struct Field {
    pub open: Regex,
    pub close: Option<Regex>,
    pub role: Role,
}

pub enum Role {
    Text {
        channel: Channel,
        /// It may open after content has begun.
        reopens: bool,
        join: String,
    },
    Calls(Body),
}

impl Field {
    /// Where its text goes, unless it holds calls.
    pub fn channel(&self) -> Option<Channel> {
        match self.role {
            Role::Text { channel, .. } => Some(channel),
            Role::Calls(_) => None,
        }
    }

    pub fn holds_calls(&self) -> bool {
        self.channel().is_none()
    }
}

impl Template {
    pub fn from_options(options: &str) -> Result<Self, String> {
        let options: Value = serde_json::from_str(options).unwrap_or_default();
        if !options["response_template"].is_object() {
            return Err(r#"it needs the options {"response_template": {…}}, with that member of the model's tokenizer_config.json"#.into());
        }
        Self::read(&options["response_template"])
            .map_err(|problem| format!("in the response_template, {problem}"))
    }

    fn read(spec: &Value) -> Result<Self, String> {
        if spec.get("version").is_some_and(|version| version != 1) {
            return Err("`version` is not 1".into());
        }
        let specs = spec["fields"]
            .as_object()
            .filter(|fields| !fields.is_empty());
        let mut template = Self {
            fields: Vec::new(),
            outside: Channel::Content,
            markup: Vec::new(),
        };
        let mut implicit_fields = 0;
        for (name, field) in specs.ok_or("`fields` names no field")? {
            let has_channels = ["open", "open_pattern"]
                .iter()
                .any(|key| spec["fields"]["content"].get(key).is_some());
            let is_explicit = template
                .add(name, field, has_channels)
                .map_err(|problem| format!("field `{name}`: {problem}"))?;
            implicit_fields += usize::from(!is_explicit);
        }
        match implicit_fields {
            // No field takes what stands between the others: headers, or text that must not be lost.
            0 => template.markup.extend(
                delimiter(spec, "start_anchor")?
                    .into_iter()
                    .chain(Regex::new(CONTROL_TOKEN)),
            ),
            1 => {}
            _ => return Err("more than one field lacks `open`".into()),
        }
        Ok(template)
    }

    /// Returns whether the field has an opening delimiter.
    fn add(&mut self, name: &str, spec: &Value, has_channels: bool) -> Result<bool, String> {
        let (open, close) = (delimiter(spec, "open")?, delimiter(spec, "close")?);
        let is_reasoning = ["thinking", "reasoning", "reasoning_content"].contains(&name);
        let channel = if is_reasoning {
            Channel::Reasoning
        } else {
            Channel::Content
        };
        let role = match (name, &open) {
            ("tool_calls", Some(open)) => Role::Calls(Body::read(spec, open, close.as_ref())?),
            ("tool_calls", None) => return Err("calls need `open` or `open_pattern`".into()),
            // A message has no place for any other field, which therefore stays in the content.
            (_, Some(_)) if !is_reasoning && name != "content" => return Ok(true),
            _ => Role::Text {
                channel,
                reopens: has_channels || spec["repeats"] == true,
                join: spec["join"].as_str().unwrap_or_default().into(),
            },
        };
        let Some(open) = open else {
            self.outside = channel;
            self.markup.extend(close);
            return Ok(false);
        };
        self.fields.push(Field { open, close, role });
        Ok(true)
    }

    /// All the literal text that it looks for.
    pub fn literals(&self) -> String {
        let delimiters = self
            .fields
            .iter()
            .flat_map(|field| field.close.iter().chain([&field.open]));
        let bodies = self.fields.iter().filter_map(|field| match &field.role {
            Role::Calls(body) => Some(body.literals()),
            Role::Text { .. } => None,
        });
        delimiters
            .chain(&self.markup)
            .map(Regex::literals)
            .chain(bodies)
            .collect()
    }
}

/// A delimiter is a text, a list of texts, or a pattern under a key of its own.
fn delimiter(spec: &Value, key: &str) -> Result<Option<Regex>, String> {
    let pattern = match (&spec[key], &spec[format!("{key}_pattern")]) {
        (Value::Null, Value::Null) => return Ok(None),
        (Value::Null, Value::String(pattern)) => Some(pattern.clone()),
        (Value::Array(texts), Value::Null) => any_of(texts),
        (text, Value::Null) => any_of(std::slice::from_ref(text)),
        _ => None,
    };
    Regex::new(
        &pattern.ok_or_else(|| format!("`{key}` is not text, a list of texts or one pattern"))?,
    )
    .map(Some)
}

fn any_of(texts: &[Value]) -> Option<String> {
    let mut patterns: Vec<String> = Vec::new();
    for text in texts {
        // The longest that matches wins.
        let pattern = Regex::escape(text.as_str().filter(|text| !text.is_empty())?);
        patterns.insert(
            patterns.partition_point(|other| other.len() > pattern.len()),
            pattern,
        );
    }
    (!patterns.is_empty()).then(|| patterns.join("|"))
}
