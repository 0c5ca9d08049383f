//! The rule for a call's arguments, as one JSON object or each in a frame of its own.

use std::collections::HashSet;

use toolsift_stream::{ArgumentStyle, Frame, Framing, MemberStyle};

use super::characters::{Spelling, all_but};
use super::json::JsonRules;
use super::markup::Markup;
use crate::Schema;
use crate::branch::{Branch, Count, NodeId, Object, Property};
use crate::grammar::{ANY_TEXT, EMPTY, MemberList, NOTHING, RuleId};

/// With more arguments than this in a union, each alternative has only its own.
const MAX_SHARED_ARGUMENTS: usize = 32;

/// The arguments that the schema of `json` allows. There is no rule if a value may be one that the
/// format writes in a syntax of its own.
pub(super) fn rule(json: &mut JsonRules, markup: Markup, framing: &Framing) -> Option<RuleId> {
    let objects = objects(json.schema);
    let rule = rule_of(json, markup, framing, &objects)?;
    // If nothing fits the schema, validation has the last word.
    match rule {
        NOTHING => rule_of(json, markup, framing, &[Object::default()]),
        _ => Some(rule),
    }
}

/// The objects that a tool takes. A model that is free to invent arguments will, and no tool wants
/// that. So if the schema lists arguments and says nothing of others, there are no others.
fn objects(schema: &Schema) -> Vec<Object> {
    let mut seen = HashSet::new();
    let all = schema.objects().flat_map(|object| &object.properties);
    let mut named: Vec<&str> = all.map(|property| property.key.as_str()).collect();
    named.retain(|key| seen.insert(*key));
    if named.len() > MAX_SHARED_ARGUMENTS {
        named.clear();
    }
    let closed = |object: &Object| {
        let mut object = object.clone();
        if !object.only_lists_members || !schema.reading().is_complete {
            return object;
        }
        for key in &named {
            if object.properties.iter().all(|own| own.key != *key) {
                object.properties.push(Property {
                    key: (*key).into(),
                    value: NodeId::ANY,
                    required: false,
                });
            }
        }
        object.others = NodeId::NEVER;
        object
    };
    schema.objects().map(closed).collect()
}

fn rule_of(
    json: &mut JsonRules,
    markup: Markup,
    framing: &Framing,
    objects: &[Object],
) -> Option<RuleId> {
    let options: Vec<RuleId> = match &framing.arguments {
        ArgumentStyle::Json => objects.iter().map(|one| json.object(one)).collect(),
        ArgumentStyle::Members(style) => {
            let mut frames = Frames::new(json, markup, framing, style, objects);
            let options = objects.iter().map(|one| frames.members(one));
            options.collect::<Option<_>>()?
        }
    };
    Some(json.grammar.choice(options))
}

/// Makes the rules of arguments that each have a frame.
struct Frames<'a, 'j> {
    json: &'a mut JsonRules<'j>,
    markup: Markup<'a>,
    framing: &'a Framing,
    style: &'a MemberStyle,
    /// The declared arguments that may be strings, in any alternative.
    string_keys: HashSet<&'a str>,
    /// Whether one alternative's argument may be an undeclared one of another.
    keys_overlap: bool,
}

impl<'a, 'j> Frames<'a, 'j> {
    fn new(
        json: &'a mut JsonRules<'j>,
        markup: Markup<'a>,
        framing: &'a Framing,
        style: &'a MemberStyle,
        objects: &'a [Object],
    ) -> Self {
        let all = objects.iter().flat_map(|object| &object.properties);
        let strings = all.filter(|property| may_be_string(json.schema, property.value));
        let is_open =
            |object: &Object| object.others != NodeId::NEVER || !object.patterns.is_empty();
        Self {
            string_keys: strings.map(|property| property.key.as_str()).collect(),
            keys_overlap: objects.len() > 1 && objects.iter().any(is_open),
            json,
            markup,
            framing,
            style,
        }
    }

    fn members(&mut self, object: &Object) -> Option<RuleId> {
        let mut declared = Vec::new();
        for Property {
            key,
            value,
            required,
        } in &object.properties
        {
            let is_mixed = self.keys_overlap || self.string_keys.contains(key.as_str());
            declared.push((
                self.member(Key::Declared(key), *value, is_mixed)?,
                *required,
            ));
        }
        let kinds = self.json.undeclared(object, Spelling::Raw);
        let has_strings = kinds
            .iter()
            .any(|&(_, node)| may_be_string(self.json.schema, node));
        let mut others = Vec::new();
        for (keys, node) in kinds {
            others.push(self.member(Key::AnyOf(keys), node, self.keys_overlap || has_strings)?);
        }
        let grammar = &mut *self.json.grammar;
        let list = MemberList {
            declared,
            other: grammar.choice(others),
            separator: self.markup.text(grammar, &self.style.separator),
            size: object.size,
        };
        let (members, may_be_empty) = grammar.members(list);
        Some(grammar.choice([members, if may_be_empty { EMPTY } else { NOTHING }]))
    }

    /// `is_mixed` says that an unquoted string may stand where this argument does.
    fn member(&mut self, key: Key, node: NodeId, is_mixed: bool) -> Option<RuleId> {
        let (style, mut options) = (self.style, Vec::new());
        for branch in self.json.schema.branches(node) {
            let type_name = branch.type_name();
            if !style.nested_json && matches!(type_name, "array" | "object") {
                return None;
            }
            let raw = style.raw_string.as_ref();
            let frame = raw
                .filter(|_| type_name == "string")
                .unwrap_or(&style.value);
            let looks_raw = |raw: &Frame| raw.open == frame.open && !raw.open.contains("{type}");
            let text = match raw {
                Some(_) if type_name == "string" => Some(self.json.text_of(branch, Spelling::Raw)),
                Some(raw) if is_mixed && looks_raw(raw) => Some(self.as_text(branch)),
                _ => None,
            };
            let json = if text.is_none() {
                self.json.branch(branch)
            } else {
                NOTHING
            };
            // A whole number may be labelled either way.
            let labels = match type_name {
                "integer" | "number" => &["integer", "number"][..],
                _ => &[type_name],
            };
            for label in labels {
                let close = match key {
                    Key::Declared(key) => frame.fill(key, label).close,
                    Key::AnyOf(_) if frame.close.contains("{key}") => return None,
                    Key::AnyOf(_) => frame.fill("", label).close,
                };
                let open = self.opening(&frame.open.replace("{type}", label), key);
                let grammar = &mut *self.json.grammar;
                let rest = match text {
                    Some(text) => [self.markup.through(grammar, text, &close), EMPTY],
                    None => [json, self.markup.text(grammar, &close)],
                };
                options.push(grammar.sequence([open].into_iter().chain(rest)));
            }
        }
        Some(self.json.grammar.choice(options))
    }

    /// A value as a regular rule. llguidance's lexer never backs up, so it has to read all that can
    /// stand in the place of an unquoted string in the same way as that string.
    fn as_text(&mut self, branch: &Branch) -> RuleId {
        let bracket = match branch.type_name() {
            "array" => "[",
            "object" => "{",
            _ => return self.json.branch(branch),
        };
        let bracket = self.json.grammar.text(bracket);
        self.json.grammar.sequence([bracket, ANY_TEXT])
    }

    fn opening(&mut self, pattern: &str, key: Key) -> RuleId {
        let grammar = &mut *self.json.grammar;
        let texts: Vec<&str> = pattern.split("{key}").collect();
        let key = match key {
            Key::Declared(key) => grammar.text(key),
            Key::AnyOf(keys) => {
                // A key holds nothing that could end it, or end the call in its place.
                let mut ends = texts[1..].to_vec();
                if texts[0].is_empty() {
                    ends.extend([self.framing.call_close.as_str(), &self.style.separator]);
                }
                let ends = ends.iter().filter_map(|text| text.chars().next());
                let character = Spelling::Raw.character(grammar, &all_but(ends.chain(['\n'])));
                let word = grammar.repeat(character, Count::at_least(1));
                grammar.both(word, keys)
            }
        };
        let mut parts = Vec::new();
        for text in texts {
            parts.extend([grammar.lexeme(key), self.markup.text(grammar, text)]);
        }
        grammar.sequence(parts.into_iter().skip(1))
    }
}

#[derive(Clone, Copy)]
enum Key<'a> {
    Declared(&'a str),
    /// Any that this rule matches.
    AnyOf(RuleId),
}

fn may_be_string(schema: &Schema, node: NodeId) -> bool {
    let mut branches = schema.branches(node).iter();
    branches.any(|branch| branch.type_name() == "string")
}
