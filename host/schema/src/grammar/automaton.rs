//! Turns [`Rule::Both`] and [`Rule::Except`], which GBNF lacks, into finite automata.
//!
//! Each state is a derivative of the rule. One that needs neither operator any more is an exit:
//! from there on, the rule can be written as it is.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::derivative::Deriver;
use super::{Grammar, NOTHING, Ranges, Rule, RuleId};

/// Upstreams work out the allowed tokens for each state, so more would make them slow to start.
const MAX_STATES: usize = 1000;

/// The work that may go into finding that one rule matches nothing.
const PRUNING_STEPS: usize = 20_000;

/// The states from which a match can be reached, each with its moves by their targets.
pub(super) type Automaton = BTreeMap<RuleId, BTreeMap<RuleId, Ranges>>;

impl Grammar {
    /// `id`, or [`NOTHING`] if it turns out to match nothing.
    pub(crate) fn pruned(&mut self, id: RuleId) -> RuleId {
        if self.is_exit(id) {
            return id;
        }
        match self.deriver(PRUNING_STEPS).automaton(id) {
            Some(states) if !states.contains_key(&id) => NOTHING,
            _ => id,
        }
    }

    fn is_exit(&self, id: RuleId) -> bool {
        !matches!(*self.rule(id), Rule::Both(..) | Rule::Except(..))
    }

    /// Adds the characters at which the derivative of `id` may change.
    fn find_boundaries(&self, id: RuleId, seen: &mut HashSet<RuleId>, found: &mut BTreeSet<char>) {
        if !seen.insert(id) {
            return;
        }
        let mut add = |(first, last): (char, char)| {
            found.insert(first);
            found.extend((last..=char::MAX).nth(1));
        };
        let rule = self.rule(id);
        match &*rule {
            Rule::Text(text) => text.chars().take(1).for_each(|one| add((one, one))),
            Rule::Class(ranges) => ranges.iter().copied().for_each(add),
            Rule::Multiple { .. } => ('0'..='9').for_each(|digit| add((digit, digit))),
            _ => {}
        }
        for part in self.leading_parts(&rule) {
            self.find_boundaries(part, seen, found);
        }
    }
}

impl Deriver<'_> {
    /// There is none if it would be too large.
    pub(super) fn automaton(&mut self, start: RuleId) -> Option<Automaton> {
        let (mut states, mut unvisited) = (Automaton::new(), vec![start]);
        while let Some(state) = unvisited.pop() {
            if states.contains_key(&state) || self.grammar.is_exit(state) {
                continue;
            }
            if states.len() == MAX_STATES {
                return None;
            }
            let moves = self.moves(state)?;
            unvisited.extend(moves.keys());
            states.insert(state, moves);
        }
        let live = self.live_states(&states);
        states.retain(|state, _| live.contains(state));
        for moves in states.values_mut() {
            moves.retain(|target, _| live.contains(target));
        }
        Some(states)
    }

    fn moves(&mut self, state: RuleId) -> Option<BTreeMap<RuleId, Ranges>> {
        // This also refuses a rule that is too deep to walk.
        self.derive(state, char::MIN)?;
        let mut starts = BTreeSet::from([char::MIN]);
        (self.grammar).find_boundaries(state, &mut HashSet::new(), &mut starts);
        let ends = (starts.iter().skip(1)).filter_map(|&next| (char::MIN..next).next_back());
        let (mut moves, mut previous) = (BTreeMap::<RuleId, Ranges>::new(), None);
        for (&first, last) in starts.iter().zip(ends.chain([char::MAX])) {
            let target = self.derive(state, first)?;
            let ranges = moves.entry(target).or_default();
            match ranges.last_mut() {
                Some(range) if previous == Some(target) => range.1 = last,
                _ => ranges.push((first, last)),
            }
            previous = Some(target);
        }
        moves.remove(&NOTHING);
        Some(moves)
    }

    /// A model that entered any other state could write nothing that ends it.
    fn live_states(&self, states: &Automaton) -> HashSet<RuleId> {
        let mut sources: HashMap<RuleId, Vec<RuleId>> = HashMap::new();
        for (&state, moves) in states {
            for &target in moves.keys() {
                sources.entry(target).or_default().push(state);
            }
        }
        let is_end = |id: &RuleId| self.grammar.matches_empty(*id) || self.grammar.is_exit(*id);
        let all = states.keys().chain(sources.keys()).copied();
        let mut unvisited: Vec<RuleId> = all.filter(is_end).collect();
        let mut live = HashSet::new();
        while let Some(state) = unvisited.pop() {
            if live.insert(state) {
                unvisited.extend(sources.get(&state).into_iter().flatten());
            }
        }
        live
    }
}
