//! Matching at the reader's position, by backtracking as Python does.

use toolsift_sdk::pattern::MAX_TAG_BYTES;
use toolsift_sdk::{Failure, Reader};

use super::{Regex, Step, is_word};

/// A pattern is tried again whenever more input arrives, so this bounds the work for each chunk.
const MAX_WORK: usize = 8 * MAX_TAG_BYTES;

/// A match: its length, and the text of each group that took part.
#[derive(Clone, Default)]
pub struct Found {
    pub length: usize,
    groups: Vec<(usize, String)>,
}

impl Found {
    pub fn group(&self, group: Option<usize>) -> Option<&str> {
        let found = self.groups.iter().rfind(|(index, _)| Some(*index) == group);
        found.map(|(_, text)| text.as_str())
    }
}

impl Regex {
    /// The match at the position, which does not move. `Cut` means that the input ends inside one.
    /// `earlier` has the groups of the part before this one, and `^` matches only if `is_start`.
    pub async fn peek(
        &self,
        reader: &Reader,
        earlier: &Found,
        is_start: bool,
    ) -> Result<Found, Failure> {
        loop {
            match self.search(reader, earlier.clone(), is_start) {
                (_, true) if !reader.has_ended() => reader.more().await,
                (found, true) => return found.ok_or(Failure::Cut),
                (found, false) => return found.ok_or(Failure::Mismatch),
            };
        }
    }

    /// The match in what has arrived, and whether more input could change it.
    fn search(&self, reader: &Reader, found: Found, is_start: bool) -> (Option<Found>, bool) {
        reader.with_rest(|text| {
            let mut search = Search {
                reader,
                text,
                found,
                is_start,
                work: 0,
                ran_out: false,
            };
            let (length, groups) = (search.run(&self.program, 0), search.found.groups);
            (
                length.map(|length| Found { length, groups }),
                search.ran_out,
            )
        })
    }

    /// Moves past a match at the position.
    pub async fn read(&self, reader: &Reader) -> Result<Found, Failure> {
        let found = self.peek(reader, &Found::default(), false).await?;
        reader.advance(found.length);
        Ok(found)
    }
}

struct Search<'a> {
    reader: &'a Reader,
    text: &'a str,
    found: Found,
    is_start: bool,
    work: usize,
    /// The answer depended on where the input ends.
    ran_out: bool,
}

impl Search<'_> {
    fn next(&mut self, offset: usize) -> Option<char> {
        let next = self.text[offset..].chars().next();
        self.ran_out |= next.is_none() && offset < MAX_TAG_BYTES;
        next.filter(|_| offset < MAX_TAG_BYTES)
    }

    fn take(&mut self, offset: &mut usize, fits: impl Fn(char) -> bool) -> bool {
        let next = self.next(*offset).filter(|&next| fits(next));
        next.map(|next| *offset += next.len_utf8()).is_some()
    }

    /// Where the match of `program` that starts at `offset` ends.
    fn run(&mut self, program: &[Step], mut offset: usize) -> Option<usize> {
        let (mut at, mut forks, mut opened) = (0, Vec::new(), Vec::new());
        let groups_before = self.found.groups.len();
        while let Some(step) = program.get(at) {
            self.work += 1;
            let (mut by, mut fits) = (1, true);
            match *step {
                _ if self.work > MAX_WORK => return None,
                Step::Character(wanted) => {
                    let position = self.reader.position() + offset;
                    fits = self.take(&mut offset, |next| next == wanted)
                        && !self.is_spelt(&program[at..], position);
                }
                Step::Class(ref class) => {
                    fits = self.take(&mut offset, |next| class.contains(next))
                }
                Step::Fork(first, second) => {
                    forks.push((
                        at.wrapping_add_signed(second),
                        offset,
                        opened.len(),
                        self.found.groups.len(),
                    ));
                    by = first;
                }
                Step::Jump(distance) => by = distance,
                Step::Open(group) => opened.push((group, offset)),
                Step::Close(group) => {
                    let start = opened
                        .iter()
                        .rfind(|(open, _)| *open == group)
                        .map_or(offset, |open| open.1);
                    self.found
                        .groups
                        .push((group, self.text[start..offset].into()));
                }
                Step::Repeat(group) => {
                    let text = self.found.group(Some(group)).unwrap_or_default().to_owned();
                    fits = text
                        .chars()
                        .all(|wanted| self.take(&mut offset, |next| next == wanted));
                }
                Step::Ahead(must_match, ref ahead) => {
                    fits = self.run(ahead, offset).is_some() == must_match
                }
                Step::Start => fits = self.is_start && offset == 0,
                Step::End => {
                    fits = self.next(offset).is_none()
                        && offset < MAX_TAG_BYTES
                        && self.reader.turn_stopped()
                }
                Step::Boundary => {
                    fits = self.text[..offset].ends_with(is_word)
                        != self.next(offset).is_some_and(is_word)
                }
            }
            at = at.wrapping_add_signed(by);
            if !fits {
                let fork = forks.pop();
                self.found
                    .groups
                    .truncate(fork.map_or(groups_before, |fork| fork.3));
                let (place, start, open_count, _) = fork?;
                (at, offset) = (place, start);
                opened.truncate(open_count);
            }
        }
        Some(offset)
    }

    /// Whether `steps` start with a marker token's text, and the input has no token there.
    fn is_spelt(&self, steps: &[Step], position: usize) -> bool {
        self.reader.lacks_token(position, &|token| {
            let mut steps = steps.iter();
            token
                .chars()
                .all(|wanted| steps.next() == Some(&Step::Character(wanted)))
        })
    }
}
