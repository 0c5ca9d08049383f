//! The members of an object.
//!
//! Required members come in the schema's order, as they do with OpenAI's `strict`. An optional one
//! may come anywhere, so a model never loses it by writing another first. Undeclared ones come
//! after the required ones. In text that has been written already, any order will do.

use std::sync::Arc;

use super::{EMPTY, Grammar, NOTHING, Rule, RuleId};
use crate::branch::Count;

/// To write no member twice takes a rule for each set of written ones. Past this many members or
/// sets, an optional member may repeat.
const MAX_TRACKED_MEMBERS: usize = 12;
const MAX_TRACKED_SETS: usize = 64;

#[derive(Debug)]
pub(crate) struct MemberList {
    /// Each declared member, and whether it is required.
    pub declared: Vec<(RuleId, bool)>,
    /// Any undeclared member.
    pub other: RuleId,
    pub separator: RuleId,
    pub size: Count,
}

impl MemberList {
    fn unwritten(&self, written: &[usize], required: bool) -> Vec<usize> {
        let is_wanted =
            |index: &usize| self.declared[*index].1 == required && !written.contains(index);
        (0..self.declared.len()).filter(is_wanted).collect()
    }

    fn rules(&self, indices: &[usize]) -> Vec<RuleId> {
        indices.iter().map(|&i| self.declared[i].0).collect()
    }
}

impl Grammar {
    /// One or more members, and whether there may be none instead.
    pub(crate) fn members(&mut self, mut list: MemberList) -> (RuleId, bool) {
        if list.declared.contains(&(NOTHING, true)) {
            return (NOTHING, false);
        }
        list.declared.retain(|&(member, _)| member != NOTHING);
        let may_be_empty = list.size.min == 0 && list.unwritten(&[], true).is_empty();
        if list.declared.is_empty() {
            return (
                self.list(list.other, list.separator, list.size),
                may_be_empty,
            );
        }
        self.size += list.declared.len();
        self.lists.push(Arc::new(list));
        (self.more(self.lists.len() - 1, Vec::new()), may_be_empty)
    }

    fn more(&mut self, list: usize, written: Vec<usize>) -> RuleId {
        let members = &self.lists[list];
        let is_spent = written.len() == members.declared.len() && members.other == NOTHING;
        let is_full = (members.size.max).is_some_and(|max| written.len() as u64 >= max);
        match is_spent || is_full {
            true => NOTHING,
            false => self.add(Rule::Members { list, written }),
        }
    }

    /// What follows a member, once `written` are there and `required` of the others must come.
    fn after_member(&mut self, list: usize, written: Vec<usize>, required: usize) -> RuleId {
        let members = self.lists[list].clone();
        let least = (written.len() + required) as u64;
        if members.size.max.is_some_and(|max| least > max) {
            return NOTHING;
        }
        let is_short = least < members.size.min && members.other == NOTHING;
        let more = self.more(list, written);
        let next = self.sequence([members.separator, more]);
        match required > 0 || is_short {
            true => next,
            false => self.optional(next),
        }
    }

    /// Each member that may come next, with all that follows it.
    pub(super) fn next_members(
        &mut self,
        list: usize,
        written: &[usize],
        in_order: bool,
    ) -> RuleId {
        let members = self.lists[list].clone();
        let required = members.unwritten(written, true);
        let eligible = required.iter().take(if in_order { 1 } else { usize::MAX });
        let mut options = Vec::new();
        for &index in eligible.chain(&members.unwritten(written, false)) {
            let (member, is_required) = members.declared[index];
            let mut written = [written, &[index]].concat();
            written.sort_unstable();
            let rest = self.after_member(list, written, required.len() - usize::from(is_required));
            options.push(self.sequence([member, rest]));
        }
        if required.is_empty() || !in_order {
            let rest = self.after_member(list, written.into(), required.len());
            options.push(self.sequence([members.other, rest]));
        }
        self.choice(options)
    }

    /// What a [`Rule::Members`] lets the model write.
    pub(super) fn expand_members(&mut self, list: usize, written: &[usize]) -> RuleId {
        let members = self.lists[list].clone();
        let required = members.rules(&members.unwritten(written, true));
        let optional = members.rules(&members.unwritten(written, false));
        if !optional.is_empty()
            && required.len() + optional.len() <= MAX_TRACKED_MEMBERS
            && (required.len() + 1) << optional.len() <= MAX_TRACKED_SETS
        {
            return self.next_members(list, written, true);
        }
        let optional = self.choice(optional);
        let trailing = self.choice([optional, members.other]);
        let Some((&last, earlier)) = required.split_last() else {
            return self.list(trailing, members.separator, Count::ANY);
        };
        let gap = self.sequence([optional, members.separator]);
        let gap = self.repeat(gap, Count::ANY);
        let tail = self.sequence([members.separator, trailing]);
        let is_full = members.size.max == Some((written.len() + required.len()) as u64);
        let tail = if is_full {
            EMPTY
        } else {
            self.repeat(tail, Count::ANY)
        };
        let earlier = earlier
            .iter()
            .flat_map(|&one| [gap, one, members.separator]);
        self.sequence(earlier.chain([gap, last, tail]))
    }
}
