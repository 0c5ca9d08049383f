//! The kinds of tool in Responses. The model sees each as a plain function.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toolsift_stream::{Tool, ToolCall};

use crate::Error;
use crate::blocks::arguments_for_client;
use crate::custom::{custom_input, take_free_text};
use crate::fields::{Function, qualified_name};

/// The name of the function that stands for a client's tool search.
pub const SEARCH_NAME: &str = "tool_search";

/// A tool of any type, with the members of those that the client runs.
#[derive(Deserialize)]
pub struct ToolParam {
    #[serde(default)]
    r#type: String,
    #[serde(flatten)]
    function: Function,
    format: Option<Value>,
    tools: Option<Vec<ToolParam>>,
    execution: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ToolKind {
    #[default]
    Function,
    /// It takes free text.
    Custom,
    /// It looks for more tools, which its result declares.
    Search,
}

/// How the client knows a tool.
#[derive(Clone, Default, PartialEq)]
pub struct Shape {
    pub kind: ToolKind,
    pub name: String,
    namespace: Option<String>,
}

/// The tools of a request, from wherever it declares them. Deferred tools are offered at once.
#[derive(Default)]
pub struct Tools {
    pub functions: Vec<Tool>,
    pub shapes: Shapes,
    /// The types of the tools that a provider would host.
    pub left_out: Vec<String>,
}

impl Tools {
    /// Adds `tools`, and gives the names by which the model knows them and their declarations for a
    /// response to repeat.
    pub fn add(&mut self, tools: Vec<ToolParam>) -> Result<Added, Error> {
        self.add_in(None, tools)
    }

    fn add_in(
        &mut self,
        namespace: Option<&Function>,
        tools: Vec<ToolParam>,
    ) -> Result<Added, Error> {
        let mut added = Added::default();
        for mut tool in tools {
            let mut declaration = json!({
                "type": tool.r#type,
                "name": tool.function.name,
                "description": tool.function.description,
            });
            let kind = match tool.r#type.as_str() {
                "function" => {
                    declaration["parameters"] = json!(tool.function.parameters);
                    declaration["strict"] = json!(tool.function.strict.unwrap_or(false));
                    ToolKind::Function
                }
                "custom" => {
                    take_free_text(&mut tool.function, tool.format.as_ref());
                    declaration["format"] = json!(tool.format);
                    ToolKind::Custom
                }
                SEARCH_NAME if tool.execution.as_deref() == Some("client") => {
                    tool.function.name = SEARCH_NAME.into();
                    declaration["execution"] = json!(tool.execution);
                    declaration["parameters"] = json!(tool.function.parameters);
                    ToolKind::Search
                }
                "namespace" if namespace.is_none() => {
                    let inner =
                        self.add_in(Some(&tool.function), tool.tools.unwrap_or_default())?;
                    declaration["tools"] = inner.declarations.into();
                    added.names.extend(inner.names);
                    added.declarations.push(declaration);
                    continue;
                }
                _ => {
                    self.left_out.push(tool.r#type);
                    continue;
                }
            };
            added
                .names
                .push(self.add_function(kind, namespace, tool.function)?);
            added.declarations.push(declaration);
        }
        Ok(added)
    }

    fn add_function(
        &mut self,
        kind: ToolKind,
        namespace: Option<&Function>,
        function: Function,
    ) -> Result<String, Error> {
        let mut tool = function.into_tool()?;
        let shape = Shape {
            kind,
            name: tool.name.clone(),
            namespace: namespace.map(|namespace| namespace.name.clone()),
        };
        tool.name = qualified_name(shape.namespace.as_deref(), &shape.name);
        if tool.description.is_none() {
            tool.description = namespace.and_then(|namespace| namespace.description.clone());
        }
        let name = tool.name.clone();
        match self.shapes.0.get(&name) {
            // Each result of a tool search may declare the same tool again.
            Some((index, known)) if *known == shape => self.functions[*index] = tool,
            Some(_) => {
                let message = format!("Two tools of different kinds have the name `{name}`.");
                return Err(Error::invalid("tools", message));
            }
            None => {
                self.shapes
                    .0
                    .insert(name.clone(), (self.functions.len(), shape));
                self.functions.push(tool);
            }
        }
        Ok(name)
    }
}

/// What one list of tools came to.
#[derive(Default)]
pub struct Added {
    pub names: Vec<String>,
    pub declarations: Vec<Value>,
}

/// Each tool's place among the functions and its shape, by the name that the model knows.
#[derive(Default)]
pub struct Shapes(HashMap<String, (usize, Shape)>);

impl Shapes {
    /// A tool that was not offered is a plain function.
    pub fn of(&self, name: &str) -> Shape {
        let plain = || Shape {
            name: name.into(),
            ..Shape::default()
        };
        self.0
            .get(name)
            .map_or_else(plain, |(_, shape)| shape.clone())
    }

    pub fn kind(&self, name: &str) -> ToolKind {
        self.0
            .get(name)
            .map(|(_, shape)| shape.kind)
            .unwrap_or_default()
    }

    /// The output item of `call`, without its input unless it `has_ended`.
    pub fn item(&self, call: &ToolCall, has_ended: bool) -> Value {
        let shape = self.of(&call.name);
        let mut item = match shape.kind {
            ToolKind::Function => json!({
                "type": "function_call",
                "name": shape.name,
                "arguments": if has_ended { arguments_for_client(call) } else { "" },
            }),
            ToolKind::Custom => json!({
                "type": "custom_tool_call",
                "name": shape.name,
                "input": custom_input(call),
            }),
            ToolKind::Search => json!({
                "type": "tool_search_call",
                "execution": "client",
                "arguments": serde_json::from_str(&call.arguments).unwrap_or(json!({})),
            }),
        };
        item["call_id"] = json!(call.id);
        if let Some(namespace) = shape.namespace {
            item["namespace"] = json!(namespace);
        }
        item
    }
}
