//! Reasoning efforts, of which each template knows its own few.

/// The template variable that holds the effort.
pub(super) const VARIABLE: &str = "reasoning_effort";

/// The usual efforts and their ranks. A step towards "none" is longer, since it ends reasoning.
const SCALE: [(&str, u8); 8] = [
    ("none", 0),
    ("no_think", 0),
    ("minimal", 8),
    ("low", 9),
    ("medium", 10),
    ("high", 11),
    ("xhigh", 12),
    ("max", 13),
];

/// The usual efforts that a template refuses.
#[derive(Default)]
pub(super) struct RefusedEfforts(Vec<&'static str>);

impl RefusedEfforts {
    pub(super) fn probe(renders: impl Fn(&str) -> bool) -> Self {
        let efforts = SCALE.into_iter().map(|(effort, _)| effort);
        Self(efforts.filter(|effort| !renders(effort)).collect())
    }

    /// What to give the template in place of `effort`, if it refuses that. Of two that are equally
    /// near, it is the higher.
    pub(super) fn substitute(&self, effort: &str) -> Option<&'static str> {
        let is_refused = |effort: &str| self.0.contains(&effort);
        let (_, rank) = SCALE
            .into_iter()
            .find(|(own, _)| *own == effort && is_refused(own))?;
        let known = SCALE.into_iter().rev().filter(|(own, _)| !is_refused(own));
        Some(known.min_by_key(|(_, own)| own.abs_diff(rank))?.0)
    }
}
