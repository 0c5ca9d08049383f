//! What a turn is searched for, worked out once for a dialect, a reasoning style and a vocabulary.

use std::rc::Rc;

use crate::form::Form;
use crate::grammar::Place;
use crate::hold::Hold;
use crate::interpreter::Rules;
use crate::lexicon::{HoldId, Lexicon};
use crate::pattern::{self, Start, head};
use crate::reasoning::{Block, Reasoning};
use crate::stops::{Stops, pair};
use crate::tokens::Tokens;
use crate::wit::Settings;

type PatternList = Vec<&'static str>;

/// The patterns that may end running text in one state.
pub(super) struct Watch {
    pub(super) patterns: PatternList,
    /// What each of them starts with.
    starts: Vec<Start>,
    pub(super) stops: Stops,
    /// Without those that start a marker only as a token, which the host never passes.
    pub(super) stops_in_text: Stops,
}

/// The inside of one kind of reasoning block.
pub(super) struct Inside {
    pub(super) close: PatternList,
    /// Its closing markers are markup in the content too.
    pub(super) reopens: bool,
    pub(super) watch: Watch,
}

pub(super) struct Plan {
    pub(super) lexicon: Rc<Lexicon>,
    pub(super) forms: Vec<Form<'static>>,
    pub(super) reasoning: &'static Reasoning,
    pub(super) calls_in_reasoning: bool,
    pub(super) content: Watch,
    /// A block that the prompt opened, and then each of the style's blocks.
    pub(super) blocks: Vec<Inside>,
    /// Each of the style's blocks, and whether its openers and its closers are all tags.
    pub(super) tagged_blocks: Vec<(&'static Block, bool, bool)>,
    /// Where a marker of the reasoning style may start.
    pub(super) marker_starts: Stops,
    /// Where the end of a call or of its header may start.
    pub(super) leftover_starts: Stops,
    /// Openers that are tokens, for when the model spells one out instead.
    pub(super) spelt_openers: Vec<String>,
    /// What usually comes before the first call's name.
    pub(super) first_call: Option<HoldId>,
}

impl Plan {
    pub(super) fn new(
        rules: &Rules,
        reasoning: &'static Reasoning,
        settings: &Settings,
        tokens: Tokens,
    ) -> Self {
        let may_call = settings
            .tools
            .as_ref()
            .is_none_or(|tools| !tools.is_empty());
        let has_tools = may_call && settings.tools.is_some();
        let mut forms: Vec<_> = rules.forms.iter().map(|&form| Form::new(form)).collect();
        forms.retain(|form| match form.scope {
            scope if scope.structural => true,
            scope if scope.doubtful => has_tools,
            _ => may_call,
        });
        let mut lexicon = lexicon(&forms, tokens);
        let usual_form = rules.forms.first().filter(|_| may_call);
        let first_call = usual_form.and_then(|form| form.framing()).map(|framing| {
            lexicon.next_call = Some(lexicon.add_hold(Hold::of_next_call(&framing)));
            lexicon.add_hold(Hold::of_first_call(&framing))
        });
        let spelt_openers = spelt_openers(&forms, &lexicon.tokens);

        let mut everywhere = reasoning.markup.to_vec();
        everywhere.extend(reasoning.wrappers.iter().map(|(_, close)| close));
        for form in &forms {
            if matches!(form.scope.place, Place::Anywhere | Place::LineStart) {
                everywhere.extend(form.markers.iter().chain(&form.openers));
            }
        }
        let watch = |own: &[&'static str]| {
            Watch::new(
                everywhere.iter().chain(own),
                &lexicon.tokens,
                &spelt_openers,
            )
        };
        let inside = |close: PatternList, reopens| Inside {
            watch: watch(&with_shortened(&close)),
            close,
            reopens,
        };
        let prompted = reasoning
            .blocks
            .iter()
            .filter(|block| block.may_be_prompted);
        let mut blocks = vec![inside(
            reasoning.prompted_closers(),
            prompted.clone().all(|block| block.reopens),
        )];
        let mut in_content = [&lexicon.closers[..], &lexicon.header_ends].concat();
        let leftover_starts = Stops::before(&in_content);
        for block in reasoning.blocks {
            blocks.push(inside(block.close.to_vec(), block.reopens));
            let markers = block.open.iter().chain(block.close);
            in_content.extend(markers.filter(|marker| block.reopens || pattern::is_tag(marker)));
        }
        Self {
            content: watch(&in_content),
            blocks,
            lexicon: Rc::new(lexicon),
            forms,
            reasoning,
            calls_in_reasoning: rules.calls_in_reasoning,
            tagged_blocks: (reasoning.blocks.iter())
                .map(|block| (block, are_tags(block.open), are_tags(block.close)))
                .collect(),
            marker_starts: Stops::before(&reasoning.patterns()),
            leftover_starts,
            spelt_openers,
            first_call,
        }
    }
}

impl Watch {
    fn new<'a>(
        all: impl Iterator<Item = &'a &'static str>,
        tokens: &Tokens,
        spelt_openers: &[String],
    ) -> Self {
        let mut patterns = Vec::new();
        add_new(&mut patterns, all.copied());
        // A spelt opener starts like the pattern that it is the start of.
        let is_spelt = |pattern: &str| spelt_openers.iter().any(|token| pattern.starts_with(token));
        let mut in_text = patterns.clone();
        in_text
            .retain(|pattern| tokens.starting(pattern.as_bytes()).is_none() || is_spelt(pattern));
        Self {
            stops: Stops::NONE.and_starts(&patterns),
            stops_in_text: Stops::NONE.and_starts(&in_text),
            starts: patterns.iter().copied().map(pattern::start).collect(),
            patterns,
        }
    }

    /// A quick test: false only if none of the patterns starts `text`.
    pub(super) fn may_start(&self, text: &[u8]) -> bool {
        let (next, mut patterns) = (pair(text), self.starts.iter().zip(&self.patterns));
        patterns.any(|(start, tag)| start.admits(next) && pattern::may_start(text, tag))
    }
}

fn add_new(list: &mut PatternList, patterns: impl Iterator<Item = &'static str>) {
    for pattern in patterns {
        if !list.contains(&pattern) {
            list.push(pattern);
        }
    }
}

/// `markers`, and those of several tags without their last.
fn with_shortened(markers: &[&'static str]) -> PatternList {
    let shortened = markers
        .iter()
        .filter_map(|marker| pattern::split_last_tag(marker));
    let shortened = shortened.map(|(start, _)| start);
    markers.iter().copied().chain(shortened).collect()
}

fn lexicon(forms: &[Form<'_>], tokens: Tokens) -> Lexicon {
    let mut lexicon = Lexicon::new(tokens);
    for form in forms {
        let markers = form.grammar.markers();
        let is_tag = |pattern: &&str| pattern::is_tag(head(pattern));
        let openers = markers.openers.into_iter().chain(markers.inner);
        let (openers, closers): (PatternList, PatternList) = (
            openers.filter(is_tag).collect(),
            markers.closers.into_iter().filter(is_tag).collect(),
        );
        lexicon.tag_starts = lexicon.tag_starts.and_starts(&openers).and_starts(&closers);
        add_new(&mut lexicon.closers, closers.into_iter());
        add_new(&mut lexicon.openers, form.markers.iter().copied());
        let headers = openers.into_iter().filter(|tag| tag.contains("{name}"));
        add_new(&mut lexicon.headers, headers);
    }
    let ends = lexicon
        .headers
        .iter()
        .filter_map(|header| header.rsplit('}').next());
    add_new(
        &mut lexicon.header_ends,
        ends.map(str::trim_ascii)
            .filter(|end| end.starts_with(['<', '[']) && pattern::is_tag(end)),
    );
    lexicon
}

fn are_tags(markers: &[&str]) -> bool {
    markers.iter().all(|marker| pattern::is_tag(marker))
}

/// The marker tokens that start a form, if some other form is matched as text.
fn spelt_openers(forms: &[Form<'_>], tokens: &Tokens) -> Vec<String> {
    let openers = || forms.iter().flat_map(|form| &form.openers);
    let has_text_form = openers().any(|opener| tokens.starting(opener.as_bytes()).is_none());
    let opens_form = |token: &&String| {
        has_text_form && openers().any(|opener| opener.starts_with(token.as_str()))
    };
    tokens
        .spellings
        .iter()
        .filter(opens_form)
        .cloned()
        .collect()
}
