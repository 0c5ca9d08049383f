//! The output items of recent responses, for clients that send an item's id in place of its text.
//!
//! The Vercel AI SDK does so for all text and reasoning unless it is told `store: false`, so
//! without this its second step would be refused.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

/// The memory given to items. The oldest make room for new ones.
const MAX_BYTES: usize = 8 << 20;

/// What an item costs beyond its text: its id, twice, and its places in the tables.
const OVERHEAD_BYTES: usize = 256;

/// The texts of the latest output items, by id.
#[derive(Default)]
pub struct RecentItems(Mutex<Items>);

#[derive(Default)]
struct Items {
    texts: HashMap<String, String>,
    oldest_first: VecDeque<String>,
    bytes: usize,
}

impl RecentItems {
    pub(crate) fn remember(&self, id: String, text: &str) {
        let mut items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        items.bytes += text.len() + OVERHEAD_BYTES;
        items.texts.insert(id.clone(), text.to_owned());
        items.oldest_first.push_back(id);
        while items.bytes > MAX_BYTES
            && let Some(oldest) = items.oldest_first.pop_front()
        {
            items.bytes -=
                items.texts.remove(&oldest).map_or(0, |text| text.len()) + OVERHEAD_BYTES;
        }
    }

    pub(crate) fn text(&self, id: &str) -> Option<String> {
        let items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        items.texts.get(id).cloned()
    }
}
