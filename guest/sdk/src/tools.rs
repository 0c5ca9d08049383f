//! The offered tools.

use std::cell::OnceCell;

use crate::json_text::slices::{items, member, members, string};
use crate::schema::{self, Step};
use crate::types::Types;
use crate::wit;

/// The tool list, if one was given.
#[derive(Default)]
pub(crate) struct Tools {
    list: Option<Vec<Tool>>,
    /// A call to a tool that is not in the list is content.
    pub(crate) unknown_is_text: bool,
}

impl Tools {
    pub(crate) fn new(tools: Option<Vec<wit::Tool>>, unknown_is_text: bool) -> Self {
        let compile = |tool| Tool {
            tool,
            arguments: OnceCell::new(),
        };
        Self {
            list: tools.map(|tools| tools.into_iter().map(compile).collect()),
            unknown_is_text,
        }
    }

    pub(crate) fn are_listed(&self) -> bool {
        self.list.is_some()
    }

    pub(crate) fn are_forbidden(&self) -> bool {
        self.list.as_ref().is_some_and(Vec::is_empty)
    }

    pub(crate) fn all(&self) -> &[Tool] {
        self.list.as_deref().unwrap_or_default()
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.all().iter().position(|tool| tool.name() == name)
    }

    pub(crate) fn get(&self, index: Option<usize>) -> Option<&Tool> {
        self.all().get(index?)
    }
}

/// An offered tool. Its schema is read when a call first needs it, and only once.
pub struct Tool {
    tool: wit::Tool,
    arguments: OnceCell<Vec<Argument>>,
}

/// An argument that the schema names.
struct Argument {
    key: String,
    types: OnceCell<Types>,
}

impl Tool {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.tool.name
    }

    fn arguments(&self) -> &[Argument] {
        self.arguments.get_or_init(|| {
            let declare = |key| Argument {
                key,
                types: OnceCell::new(),
            };
            let keys = schema::keys(&self.tool.parameters);
            keys.into_iter().map(declare).collect()
        })
    }

    /// The arguments that the schema names.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.arguments().iter().map(|argument| &*argument.key)
    }

    pub(crate) fn key_count(&self) -> usize {
        self.arguments().len()
    }

    /// Whether the schema names this argument.
    pub fn declares(&self, key: &str) -> bool {
        self.keys().any(|declared| declared == key)
    }

    /// The types that the schema allows at `path` in the arguments.
    pub fn types(&self, path: &[Step]) -> Types {
        schema::types(&self.tool.parameters, path)
    }

    /// The types of an argument, if the schema names it.
    pub(crate) fn declared_types(&self, key: &str) -> Option<Types> {
        let argument = self.arguments().iter().find(|known| known.key == key)?;
        let look_up = || self.types(&[Step::Key(key.into())]);
        Some(*argument.types.get_or_init(look_up))
    }

    /// The types that the schema allows for an argument.
    pub fn argument_types(&self, key: &str) -> Types {
        self.declared_types(key)
            .unwrap_or_else(|| self.types(&[Step::Key(key.into())]))
    }

    /// Whether every call must give this argument.
    pub(crate) fn requires(&self, key: &str) -> bool {
        let required = member(&self.tool.parameters, "required").unwrap_or_default();
        items(required).any(|item| string(item).is_some_and(|item| item == key))
    }

    /// Whether the schema names every key on `path`.
    pub(crate) fn declares_path(&self, path: &[Step]) -> bool {
        schema::declares(&self.tool.parameters, path)
    }

    /// Whether the schema leaves no argument to give.
    pub fn takes_no_arguments(&self) -> bool {
        members(&self.tool.parameters).all(|(keyword, value)| match &*keyword {
            "properties" => members(value).next().is_none(),
            other => !["$ref", "allOf", "anyOf", "oneOf"].contains(&other),
        })
    }
}
