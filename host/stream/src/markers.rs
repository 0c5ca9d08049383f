//! Which of a vocabulary's added tokens are markers to a parser.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use crate::Vocabulary;
use crate::cache::Cache;
use crate::guest::{Fault, Instance, Settings};

/// How many answers of `select-markers` each parser keeps.
const KEPT_SELECTIONS: usize = 8;

/// One parser's latest answers of `select-markers`.
#[derive(Default)]
pub(crate) struct MarkerCache(Cache<VecDeque<Selection>>);

/// An answer of `select-markers`, and what it depends on.
struct Selection {
    vocabulary: Weak<Vocabulary>,
    reasoning_style: Option<String>,
    options: String,
    markers: Arc<MarkerTokens>,
}

/// The added tokens that are markers to one parser, in the order of their ids.
pub(crate) struct MarkerTokens {
    ids: Vec<u32>,
    pub texts: Vec<String>,
}

impl MarkerTokens {
    /// The index and text of the marker that has this token id.
    pub fn find(&self, id: u32) -> Option<(u32, &str)> {
        let index = self.ids.binary_search(&id).ok()?;
        Some((index as u32, &self.texts[index]))
    }
}

impl MarkerCache {
    pub fn get(
        &self,
        settings: &Settings<'_>,
        vocabulary: &Arc<Vocabulary>,
    ) -> Option<Arc<MarkerTokens>> {
        let applies = |selection: &&Selection| {
            selection.vocabulary.as_ptr() == Arc::as_ptr(vocabulary)
                && selection.reasoning_style.as_deref() == settings.reasoning_style
                && selection.options == settings.options
        };
        let selections = self.0.lock()?;
        Some(selections.iter().find(applies)?.markers.clone())
    }

    /// Asks `instance`, and keeps its answer.
    pub fn select(
        &self,
        instance: &mut dyn Instance,
        settings: &Settings<'_>,
        vocabulary: &Arc<Vocabulary>,
    ) -> Result<Arc<MarkerTokens>, Fault> {
        let markers = Arc::new(select_markers(instance, settings, vocabulary)?);
        let Some(mut selections) = self.0.lock() else {
            return Ok(markers);
        };
        selections.truncate(KEPT_SELECTIONS - 1);
        selections.push_front(Selection {
            vocabulary: Arc::downgrade(vocabulary),
            reasoning_style: settings.reasoning_style.map(str::to_owned),
            options: settings.options.to_owned(),
            markers: markers.clone(),
        });
        Ok(markers)
    }
}

fn select_markers(
    instance: &mut dyn Instance,
    settings: &Settings<'_>,
    vocabulary: &Vocabulary,
) -> Result<MarkerTokens, Fault> {
    let (ids, texts): (Vec<u32>, Vec<&str>) = vocabulary.added_tokens().unzip();
    let count = ids.len();
    let mut is_chosen = vec![false; count];
    for index in instance.select_markers(settings, &texts)? {
        *is_chosen.get_mut(index as usize).ok_or_else(|| {
            Fault::Trapped(format!(
                "it chose added token {index} of {count} as a marker"
            ))
        })? = true;
    }
    let (ids, texts) = (0..count)
        .filter(|&index| is_chosen[index])
        .map(|index| (ids[index], texts[index].to_owned()))
        .unzip();
    Ok(MarkerTokens { ids, texts })
}
