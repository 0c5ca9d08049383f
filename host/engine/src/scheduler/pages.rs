//! Shares the pages of the key-value cache among running jobs and the prefixes kept for later ones.
//!
//! A page that two sequences hold is full, and nobody writes to it again.

use std::collections::VecDeque;

use crate::kernels::PAGE_TOKENS;

/// The most finished sequences that are kept, however short they are.
const MAX_KEPT: usize = 64;

/// Tokens whose keys and values are in the cache, and the pages that hold them.
#[derive(Clone, Copy, Default)]
pub struct Prefix<'a> {
    pub tokens: &'a [u32],
    pub pages: &'a [usize],
}

/// The part of a prefix that a new sequence can use.
pub struct Reuse {
    pub tokens: usize,
    pub full_pages: Vec<usize>,
    /// The page that holds the rest. It must be copied, as the two sequences part ways in it.
    pub partial_page: Option<usize>,
}

struct Kept {
    tokens: Vec<u32>,
    pages: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Holders {
    running: usize,
    kept: usize,
}

pub struct Pages {
    capacity: usize,
    /// An entry for each page that was ever handed out.
    holders: Vec<Holders>,
    free: Vec<usize>,
    /// Finished sequences, the oldest first.
    kept: VecDeque<Kept>,
}

impl Pages {
    /// Enough pages for one sequence of `tokens`, so a job that runs alone can always finish.
    pub fn new(tokens: usize) -> Self {
        let capacity = tokens.div_ceil(PAGE_TOKENS);
        Self {
            capacity,
            holders: Vec::new(),
            free: Vec::new(),
            kept: VecDeque::new(),
        }
    }

    /// Takes back every page and forgets what they hold.
    pub fn clear(&mut self) {
        *self = Self::new(self.capacity * PAGE_TOKENS);
    }

    /// How many pages the device must hold.
    pub fn in_use(&self) -> usize {
        self.holders.len()
    }

    /// Finds the longest cached start of `tokens`, among running and kept sequences.
    pub fn find<'a>(&'a self, tokens: &[u32], running: impl Iterator<Item = Prefix<'a>>) -> Reuse {
        let kept = self.kept.iter().map(|kept| Prefix {
            tokens: &kept.tokens,
            pages: &kept.pages,
        });
        let (length, prefix) = kept
            .chain(running)
            .map(|prefix| (common_length(prefix.tokens, tokens), prefix))
            .max_by_key(|&(length, _)| length)
            .unwrap_or_default();
        let (full_pages, rest) =
            prefix.pages[..length.div_ceil(PAGE_TOKENS)].split_at(length / PAGE_TOKENS);
        Reuse {
            tokens: length,
            full_pages: full_pages.to_vec(),
            partial_page: rest.first().copied(),
        }
    }

    /// Gives a new sequence its pages for `tokens`, if `spare` more are left for the running ones.
    pub fn start(&mut self, reuse: &Reuse, tokens: usize, spare: usize) -> Option<Vec<usize>> {
        let is_running = |holders: &Holders| holders.running > 0;
        let taken = self
            .holders
            .iter()
            .filter(|holders| is_running(holders))
            .count();
        let shared = reuse
            .full_pages
            .iter()
            .filter(|&&page| is_running(&self.holders[page]))
            .count();
        if taken + tokens.div_ceil(PAGE_TOKENS) - shared + spare > self.capacity {
            return None;
        }
        let mut pages = reuse.full_pages.clone();
        for &page in &pages {
            self.holders[page].running += 1;
        }
        self.extend(&mut pages, tokens);
        Some(pages)
    }

    /// Adds pages until they hold `tokens`. Returns false if running jobs hold all the others.
    pub fn extend(&mut self, pages: &mut Vec<usize>, tokens: usize) -> bool {
        while pages.len() * PAGE_TOKENS < tokens {
            let Some(page) = self.take_free() else {
                return false;
            };
            self.holders[page].running = 1;
            pages.push(page);
        }
        true
    }

    /// Takes back a sequence's pages, keeping those that hold `cached` for later jobs.
    pub fn release(&mut self, cached: &[u32], pages: Vec<usize>) {
        if !cached.is_empty() {
            self.keep(cached, &pages[..cached.len().div_ceil(PAGE_TOKENS)]);
        }
        for page in pages {
            self.holders[page].running -= 1;
            self.free_if_unheld(page);
        }
    }

    fn keep(&mut self, tokens: &[u32], pages: &[usize]) {
        for &page in pages {
            self.holders[page].kept += 1;
        }
        // An agent's every turn extends the one before, which is then of no further use.
        while let Some(index) = self
            .kept
            .iter()
            .position(|kept| tokens.starts_with(&kept.tokens))
        {
            self.forget(index);
        }
        if self.kept.len() == MAX_KEPT {
            self.forget(0);
        }
        self.kept.push_back(Kept {
            tokens: tokens.to_vec(),
            pages: pages.to_vec(),
        });
    }

    fn forget(&mut self, index: usize) {
        for page in self
            .kept
            .remove(index)
            .into_iter()
            .flat_map(|kept| kept.pages)
        {
            self.holders[page].kept -= 1;
            self.free_if_unheld(page);
        }
    }

    fn take_free(&mut self) -> Option<usize> {
        if self.free.is_empty() && self.holders.len() < self.capacity {
            self.holders.push(Holders::default());
            return Some(self.holders.len() - 1);
        }
        // Shorten the oldest kept sequence from its end: its start is the likeliest to be reused.
        while self.free.is_empty() {
            let oldest = self.kept.front_mut()?;
            let page = oldest.pages.pop()?;
            oldest.tokens.truncate(oldest.pages.len() * PAGE_TOKENS);
            if oldest.pages.is_empty() {
                self.kept.pop_front();
            }
            self.holders[page].kept -= 1;
            self.free_if_unheld(page);
        }
        self.free.pop()
    }

    fn free_if_unheld(&mut self, page: usize) {
        if matches!(
            self.holders[page],
            Holders {
                running: 0,
                kept: 0
            }
        ) {
            self.free.push(page);
        }
    }
}

pub fn common_length(left: &[u32], right: &[u32]) -> usize {
    left.iter()
        .zip(right)
        .take_while(|(left, right)| left == right)
        .count()
}
