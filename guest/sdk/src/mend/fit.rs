//! How well a reading fits the tool list.

use super::delimiters::TagKind;
use super::edits::{Edit, Site};
use crate::json_text::slices::{items, members};
use crate::matcher::common_prefix;
use crate::schema::Step;
use crate::tools::Tool;
use crate::transcript;
use crate::types::Types;

/// The most values of a call that are compared with its schema.
const MAX_VALUES: usize = 256;

/// Of two sound readings, the one with the lesser rank is what was meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    has_no_call: bool,
    adds_key: bool,
    /// Values of another type than the schema says, and nested keys that it does not name.
    misfits: usize,
}

impl Rank {
    /// The rank of the same reading, got by `edit`.
    pub(super) fn for_edit(self, edit: &Edit) -> Self {
        Self {
            adds_key: edit.adds_key,
            ..self
        }
    }
}

/// The rank of the reading that `edit` gave. `None` if it has a key that is not declared, or has
/// turned markup into part of a value.
pub(super) fn rank(site: &Site<'_>, edit: &Edit, transcript: &str) -> Option<Rank> {
    let known = common_prefix(site.sent.as_bytes(), transcript.as_bytes());
    let continues = known == site.sent.len();
    let new = &transcript[transcript.floor_char_boundary(known)..];
    let mut tags = site.tags.iter().filter(|tag| tag.kind != TagKind::Keyed);
    let has_markup = edit.is_of_tag() && tags.any(|tag| new.contains(tag.unended()));
    let on_trial = transcript.get(transcript::ended_length(site.sent)..)?;
    if has_markup || !continues && edit.is_of_tag() || site.sent.is_empty() && on_trial.is_empty() {
        return None;
    }
    let mut rank = Rank {
        has_no_call: on_trial.is_empty(),
        adds_key: edit.adds_key,
        misfits: 0,
    };
    for (name, arguments) in transcript::calls(on_trial) {
        if !site.reader.tools.are_listed() {
            continue;
        }
        let tool = site.reader.offered(name)?;
        members(arguments).try_for_each(|(key, _)| tool.declares(&key).then_some(()))?;
        let mut walk = Walk {
            tool,
            path: Vec::new(),
            values_left: MAX_VALUES,
        };
        rank.misfits += walk.misfits_inside(arguments);
    }
    // Only its type speaks for a key that the model did not write.
    (!rank.adds_key || rank.misfits == 0).then_some(rank)
}

struct Walk<'a> {
    tool: &'a Tool,
    path: Vec<Step>,
    values_left: usize,
}

impl Walk<'_> {
    fn misfits_inside(&mut self, json: &str) -> usize {
        let mut misfits = 0;
        for (key, value) in members(json) {
            misfits += self.misfits(Step::Key(key.into_owned()), value);
        }
        for (index, item) in items(json).enumerate() {
            misfits += self.misfits(Step::Item(index), item);
        }
        misfits
    }

    fn misfits(&mut self, step: Step, json: &str) -> usize {
        let Some(left) = self.values_left.checked_sub(1) else {
            return 0;
        };
        self.values_left = left;
        let is_member = matches!(step, Step::Key(_));
        self.path.push(step);
        let misfits = match self.tool.types(&self.path) {
            Types::UNKNOWN => usize::from(is_member && !self.tool.declares_path(&self.path)),
            types if types.allows(Types::of(json)) => self.misfits_inside(json),
            _ => 1,
        };
        self.path.pop();
        misfits
    }
}
