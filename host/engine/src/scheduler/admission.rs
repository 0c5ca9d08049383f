//! Decides which waiting jobs start.
//!
//! Jobs start in the order of their arrival. But a job that lacks room does not hold up the ones
//! behind it, and a running job gives its pages to a much shorter one and then resumes. Both last
//! only while the job [has patience](Sequence::has_patience), so none waits for ever.

use super::{Scheduler, Sequence, pages::Reuse};
use crate::{
    Error,
    kernels::{MAX_SPANS, PAGE_TOKENS},
};

/// The most waiting jobs that are looked at before each pass.
const MAX_OVERTAKEN: usize = 64;
/// A job pauses only for one that is this many times shorter. It then loses, at most, as many
/// cached tokens as that one takes.
const PAUSE_RATIO: usize = 2;

impl Scheduler {
    /// Starts the waiting jobs that can start now.
    pub(super) fn admit(&mut self) -> Result<(), Error> {
        let mut index = 0;
        while index < self.waiting.len().min(MAX_OVERTAKEN) && self.running.len() < MAX_SPANS {
            if self.make_room(index) {
                self.start(index)?;
            } else if self.waiting[index].has_patience() {
                index += 1;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Makes a running job wait again. It resumes from what is left of its cache.
    pub(super) fn pause(&mut self, index: usize) {
        let mut sequence = self.running.remove(index);
        sequence.release(&mut self.pages);
        self.waiting.push(sequence);
    }

    /// Restores the order of arrival, and notes which jobs the next pass overtakes.
    pub(super) fn order_waiting(&mut self) {
        self.waiting.sort_by_key(|sequence| sequence.arrival);
        let youngest = self.running.last().map_or(0, |sequence| sequence.arrival);
        for sequence in &mut self.waiting {
            sequence.passes_overtaken += usize::from(sequence.arrival < youngest);
        }
    }

    /// Whether a waiting job can start. Pauses running jobs, the youngest first, if that lets it.
    fn make_room(&mut self, index: usize) -> bool {
        let next = &self.waiting[index];
        let reuse = self.find_reuse(next);
        // Requests that arrive together often share their tools: let the first one compute them.
        let worth_waiting = if next.awaits_prefix { 1 } else { PAGE_TOKENS };
        let will_have_more = |other: &Sequence| {
            other.whole().common_length(next.reusable()) >= reuse.tokens + worth_waiting
        };
        if self.running.iter().any(will_have_more) {
            self.waiting[index].awaits_prefix = true;
            return false;
        }

        let mut pausable = (0..self.running.len()).rev().filter(|&index| {
            let other = &self.running[index];
            other.has_patience() && other.tokens.len() >= PAUSE_RATIO * next.tokens.len()
        });
        let mut paused = Vec::new();
        loop {
            let staying = (0..self.running.len()).filter(|index| !paused.contains(index));
            let held = staying.map(|index| self.running[index].prefix().pages);
            if self.pages.has_room(&reuse, next.tokens.len(), held) {
                break;
            }
            match pausable.next() {
                Some(index) => paused.push(index),
                None => return false,
            }
        }
        paused.into_iter().for_each(|index| self.pause(index));
        true
    }

    fn find_reuse(&self, sequence: &Sequence) -> Reuse {
        let running = self.running.iter().map(Sequence::prefix);
        self.pages.find(sequence.reusable(), running)
    }

    /// Starts a waiting job on the longest prefix that is cached.
    fn start(&mut self, index: usize) -> Result<(), Error> {
        let mut sequence = self.waiting.remove(index);
        let reuse = self.find_reuse(&sequence);
        let pages = self.pages.start(&reuse, sequence.tokens.len());
        let own_page = pages[reuse.full_pages.len()];
        sequence.start(pages, reuse.tokens);
        sequence.awaits_prefix = false;
        sequence.is_short = self.pacer.is_short(sequence.unread());
        let place = self
            .running
            .partition_point(|other| other.arrival < sequence.arrival);
        self.running.insert(place, sequence);

        self.model.kernels.reserve_pages(self.pages.in_use())?;
        // If that page was evicted just now its contents still stand, as no pass has run since.
        if let Some(page) = reuse.partial_page {
            self.model.kernels.copy_page(page, own_page);
        }
        Ok(())
    }
}
