//! Shares the pages of the key-value cache among running jobs and the prefixes kept for later ones.
//!
//! A page that two sequences hold is full, and nobody writes to it again.

use std::collections::VecDeque;

use crate::kernels::PAGE_TOKENS;

/// The most finished sequences that are kept, however short they are.
const MAX_KEPT: usize = 64;

/// The start of a sequence, and the pages that hold its keys and values.
#[derive(Clone, Copy, Default)]
pub struct Prefix<'a> {
    pub salt: Option<&'a str>,
    pub tokens: &'a [u32],
    pub pages: &'a [usize],
}

impl Prefix<'_> {
    /// How many of their first tokens two sequences could share.
    pub fn common_length(self, other: Prefix<'_>) -> usize {
        if self.salt != other.salt {
            return 0;
        }
        // Comparing whole pages is much faster.
        let pages = |tokens| <[u32]>::chunks_exact(tokens, PAGE_TOKENS);
        let paged = PAGE_TOKENS * equal_items(pages(self.tokens), pages(other.tokens));
        paged + equal_items(&self.tokens[paged..], &other.tokens[paged..])
    }
}

/// The part of a prefix that a new sequence can use.
pub struct Reuse {
    pub tokens: usize,
    pub full_pages: Vec<usize>,
    /// The page that holds the rest. It must be copied, as the two sequences part ways in it.
    pub partial_page: Option<usize>,
}

struct Kept {
    salt: Option<String>,
    tokens: Vec<u32>,
    pages: Vec<usize>,
}

impl Kept {
    fn prefix(&self) -> Prefix<'_> {
        Prefix {
            salt: self.salt.as_deref(),
            tokens: &self.tokens,
            pages: &self.pages,
        }
    }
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

    /// Finds the longest cached start of `wanted`, among running and kept sequences.
    pub fn find<'a>(
        &'a self,
        wanted: Prefix<'_>,
        running: impl Iterator<Item = Prefix<'a>>,
    ) -> Reuse {
        let kept = self.kept.iter().map(Kept::prefix);
        let (length, prefix) = kept
            .chain(running)
            .map(|prefix| (prefix.common_length(wanted), prefix))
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

    /// Whether a new sequence of `tokens` fits beside the pages of running ones, and leaves each of
    /// those a page to grow into.
    pub fn has_room<'a>(
        &self,
        reuse: &Reuse,
        tokens: usize,
        running: impl Iterator<Item = &'a [usize]>,
    ) -> bool {
        let mut is_taken = vec![false; self.holders.len()];
        let mut take = |pages: &[usize]| pages.iter().for_each(|&page| is_taken[page] = true);
        take(&reuse.full_pages);
        let mut needed = tokens.div_ceil(PAGE_TOKENS) - reuse.full_pages.len();
        for pages in running {
            take(pages);
            needed += 1;
        }
        is_taken.iter().filter(|&&is_taken| is_taken).count() + needed <= self.capacity
    }

    /// Gives a new sequence its pages for `tokens`. There must be room.
    pub fn start(&mut self, reuse: &Reuse, tokens: usize) -> Vec<usize> {
        let mut pages = reuse.full_pages.clone();
        for &page in &pages {
            self.holders[page].running += 1;
        }
        assert!(self.extend(&mut pages, tokens), "there is no room");
        pages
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

    /// Takes back a sequence's pages, keeping those that hold its tokens for later jobs.
    pub fn release(&mut self, cached: Prefix<'_>) {
        if !cached.tokens.is_empty() {
            self.keep(cached);
        }
        for &page in cached.pages {
            self.holders[page].running -= 1;
            self.free_if_unheld(page);
        }
    }

    fn keep(&mut self, prefix: Prefix<'_>) {
        let pages = &prefix.pages[..prefix.tokens.len().div_ceil(PAGE_TOKENS)];
        for &page in pages {
            self.holders[page].kept += 1;
        }
        // An agent's every turn extends the one before, which is then of no further use.
        while let Some(index) = self
            .kept
            .iter()
            .position(|kept| prefix.common_length(kept.prefix()) == kept.tokens.len())
        {
            self.forget(index);
        }
        if self.kept.len() == MAX_KEPT {
            self.forget(0);
        }
        self.kept.push_back(Kept {
            salt: prefix.salt.map(String::from),
            tokens: prefix.tokens.to_vec(),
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

fn equal_items<I: IntoIterator<Item: PartialEq>>(left: I, right: I) -> usize {
    let pairs = left.into_iter().zip(right);
    pairs.take_while(|(left, right)| left == right).count()
}
