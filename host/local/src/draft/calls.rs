//! Walks a call as its framing and its tool's schema lay it out.

use std::cell::OnceCell;
use std::sync::Arc;

use toolsift_api::Request;
use toolsift_schema::{Array, Branch, NodeId, Object, Property, Schema, Schemas};
use toolsift_stream::{ArgumentStyle, Frame, Framing, MemberStyle, Tool};
use toolsift_template::{dumps, fixed_start};

use super::guess::{Guess, Step, Walk};
use super::hints::PromptHints;
use super::values::{self, Slot};

/// Schemas may recurse, and a guess need not follow them far.
const MAX_DEPTH: usize = 8;

/// Guesses the text of a request's calls, or of its answer if that has a schema.
pub(super) struct CallPredictor {
    request: Arc<Request>,
    schemas: Arc<Schemas>,
    framing: Option<Arc<Framing>>,
    /// Gathered when a call begins, so that plain prose costs nothing.
    hints: OnceCell<PromptHints>,
}

impl CallPredictor {
    pub(super) fn new(
        request: Arc<Request>,
        schemas: Arc<Schemas>,
        framing: Option<Arc<Framing>>,
    ) -> Self {
        Self {
            request,
            schemas,
            framing,
            hints: OnceCell::new(),
        }
    }

    /// How `output` may go on, if it ends in a call or in an answer with a schema.
    pub(super) fn continuation(&self, output: &str) -> Option<Guess> {
        let framing = self
            .framing
            .as_deref()
            .filter(|_| !self.request.offered_tools().is_empty());
        let from_call = framing.and_then(|framing| {
            let openings = [
                ("", &framing.call_open),
                (framing.calls_open.as_str(), &framing.calls_open),
            ];
            openings.into_iter().find_map(|(before, opening)| {
                let marker = fixed_start(opening).split_whitespace().next()?;
                let start = output.rfind(marker)?;
                self.walk(output, start, |walker| {
                    walker
                        .walk
                        .expect(before)
                        .and_then(|()| walker.calls(framing))
                })
            })
        });
        from_call.or_else(|| {
            let schema = self.schemas.answer()?;
            self.walk(output, output.find(['{', '['])?, |walker| {
                walker.json(schema.root(), schema, "", MAX_DEPTH)
            })
        })
    }

    fn walk(
        &self,
        output: &str,
        start: usize,
        steps: impl FnOnce(&mut Walker) -> Step,
    ) -> Option<Guess> {
        let hints = self
            .hints
            .get_or_init(|| PromptHints::new(&self.request, &self.schemas));
        let mut walker = Walker {
            walk: Walk::new(&output[start..]),
            request: &self.request,
            hints,
            schemas: &self.schemas,
            output,
            indent: None,
        };
        steps(&mut walker);
        Some(walker.walk.guessed).filter(|guessed| !guessed.text.is_empty())
    }
}

struct Walker<'a> {
    walk: Walk<'a>,
    request: &'a Request,
    hints: &'a PromptHints,
    schemas: &'a Schemas,
    output: &'a str,
    /// What starts a line at this depth, once the JSON has turned out to be indented.
    indent: Option<String>,
}

impl Walker<'_> {
    fn calls(&mut self, framing: &Framing) -> Step {
        let tools = self.request.callable_tools();
        loop {
            // Calls are numbered by how many the history and the output before this one have.
            let before = &self.output[..self.output.len() - self.walk.unread.len()];
            let index = self.request.earlier_calls()
                + before.matches(fixed_start(&framing.call_open)).count();
            let option = |tool: &&Tool| {
                (
                    framing.open_call(&tool.name, index),
                    self.hints.tool_weight(&tool.name),
                )
            };
            let options: Vec<_> = tools.iter().map(option).collect();
            let chosen = self.walk.choose(&options, 0.0)?;

            let schema = self.schemas.tool(&tools[chosen].name)?;
            let object = schema.objects().next()?;
            match &framing.arguments {
                ArgumentStyle::Json => {
                    self.arguments(object, schema)?;
                    self.walk.expect(&framing.call_close)?;
                }
                ArgumentStyle::Members(style) => {
                    self.members(object, schema, style, &framing.call_close)?
                }
            }
            if self.walk.unread.is_empty()
                || self.walk.unread.trim().starts_with(&framing.calls_close)
                    && !framing.calls_close.is_empty()
            {
                self.walk.note_confidence(0.8);
                return self.walk.expect(&framing.calls_close);
            }
            self.walk.expect(&framing.call_separator)?;
        }
    }

    fn arguments(&mut self, object: &Object, schema: &Schema) -> Step {
        let Some(quoted) = self.walk.unread.trim_start().strip_prefix('"') else {
            self.walk.note_confidence(if self.walk.unread.is_empty() {
                0.9
            } else {
                1.0
            });
            return self.object(object, schema, MAX_DEPTH);
        };
        // Some models write their arguments indented, inside a JSON string.
        if let Some((_, rest)) = quoted.split_once("}\"") {
            self.walk.unread = rest;
            return Some(());
        }
        let whole_escapes = quoted.trim_end_matches('\\');
        let text: String = serde_json::from_str(&format!("\"{whole_escapes}\"")).ok()?;
        let mut inner = Walker {
            walk: Walk::new(&text),
            output: &text,
            indent: Some("\n".into()),
            ..*self
        };
        let closed = inner.object(object, schema, MAX_DEPTH);
        self.walk.guessed = inner
            .walk
            .guessed
            .escaped()
            .after(&quoted[whole_escapes.len()..])?;
        self.walk.unread = "";
        closed.and_then(|()| self.walk.write("\""))
    }

    /// Picks the next of the `left` properties by its `opening`, or else `close`.
    fn next_property<'p>(
        &mut self,
        left: &mut Vec<&'p Property>,
        schema: &Schema,
        opening: impl Fn(&Property) -> String,
        close: &str,
    ) -> Step<Option<&'p Property>> {
        // Models keep to the schema's order, and skip an optional member that nothing asks for.
        let (mut options, mut reached) = (Vec::new(), 1.0);
        for property in left.iter() {
            let chance = if property.required {
                0.95
            } else {
                self.hints.chance_of(property, schema, self.output)
            };
            options.push((opening(property), reached * chance));
            reached *= 1.0 - chance;
        }
        options.push((close.into(), reached));
        let index = self.walk.choose(&options, 0.0)?;
        Some((index < left.len()).then(|| {
            let property = left.remove(index);
            left.rotate_left(index);
            property
        }))
    }

    fn members(
        &mut self,
        object: &Object,
        schema: &Schema,
        style: &MemberStyle,
        close: &str,
    ) -> Step {
        let layout = |property: &Property| -> Option<(&Branch, Frame, bool)> {
            let branch = schema.branches(property.value).first()?;
            let raw = style
                .raw_string
                .as_ref()
                .filter(|_| branch.type_name() == "string");
            let frame = raw
                .unwrap_or(&style.value)
                .fill(&property.key, branch.type_name());
            Some((branch, frame, raw.is_some()))
        };
        let (mut left, mut separator) = (Vec::from_iter(&object.properties), "");
        loop {
            let opening = |property: &Property| {
                format!(
                    "{separator}{}",
                    layout(property)
                        .map(|(_, frame, _)| frame.open)
                        .unwrap_or_default()
                )
            };
            let Some(property) = self.next_property(&mut left, schema, opening, close)? else {
                return Some(());
            };
            let (branch, frame, raw) = layout(property)?;
            if raw {
                self.string(branch, &property.key, &frame.close)?;
            } else {
                self.json(property.value, schema, &property.key, MAX_DEPTH)?;
                self.walk.expect(&frame.close)?;
            }
            separator = &style.separator;
        }
    }

    fn json(&mut self, node: NodeId, schema: &Schema, key: &str, depth: usize) -> Step {
        let depth = depth.checked_sub(1)?;
        self.walk.unread = self.walk.unread.trim_start();
        let written_type = self.walk.unread.chars().next().map(|first| match first {
            '"' => "string",
            '[' => "array",
            '{' => "object",
            't' | 'f' => "boolean",
            'n' => "null",
            _ => "number",
        });
        let type_name = |branch: &Branch| branch.type_name().replace("integer", "number");
        let mut branches = schema.branches(node).iter();
        let branch = branches
            .find(|branch| written_type.is_none_or(|written| written == type_name(branch)))?;
        match (branch, branch.type_name()) {
            (_, "string") => {
                self.walk.expect("\"")?;
                self.string(branch, key, "\"")
            }
            (Branch::Object(object), _) => self.object(object, schema, depth),
            (Branch::Array(array), _) => self.array(array, schema, key, depth),
            (_, "object" | "array") => None,
            (_, "boolean") => self
                .walk
                .choose(&[("true".into(), 0.75), ("false".into(), 0.25)], 0.0)
                .map(drop),
            (_, "null") => self.walk.expect("null"),
            _ => values::number(
                &mut self.walk,
                Slot {
                    key,
                    branch,
                    hints: self.hints,
                    output: self.output,
                },
            ),
        }
    }

    fn string(&mut self, branch: &Branch, key: &str, close: &str) -> Step {
        values::string(
            &mut self.walk,
            Slot {
                key,
                branch,
                hints: self.hints,
                output: self.output,
            },
            close,
        )
    }

    fn object(&mut self, object: &Object, schema: &Schema, depth: usize) -> Step {
        self.walk.expect("{")?;
        let outer = self
            .indent
            .take()
            .or_else(|| self.walk.unread.starts_with('\n').then(|| "\n".into()));
        self.indent = outer.as_ref().map(|outer| format!("{outer}  "));
        let close = format!("{}}}", outer.as_deref().unwrap_or_default());
        let (mut left, mut separator) = (
            Vec::from_iter(&object.properties),
            self.indent.clone().unwrap_or_default(),
        );
        loop {
            let opening = |property: &Property| {
                format!("{separator}{}: ", dumps(&property.key.as_str().into()))
            };
            let Some(property) = self.next_property(&mut left, schema, opening, &close)? else {
                self.indent = outer;
                return Some(());
            };
            self.json(property.value, schema, &property.key, depth)?;
            separator = format!(",{}", self.indent.as_deref().unwrap_or(" "));
        }
    }

    fn array(&mut self, array: &Array, schema: &Schema, key: &str, depth: usize) -> Step {
        self.walk.expect("[")?;
        if self.walk.unread.trim_start().starts_with(']') {
            return self.walk.expect("]");
        }
        let mut index = 0;
        loop {
            self.json(array.item(index), schema, key, depth)?;
            index += 1;
            if self
                .walk
                .choose(&[(", ".into(), 0.55), ("]".into(), 0.45)], 0.0)?
                == 1
            {
                return Some(());
            }
        }
    }
}
