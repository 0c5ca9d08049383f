//! A vocabulary as plain bytes, in which it passes from one module or thread to another.
//!
//! Each token is its id and its length as little-endian `u32`s, a byte of flags, and then its own
//! bytes.

use std::iter;

use toolsift_stream::{Token, Vocabulary};

const ADDED: u8 = 1;
const ENDS_TURN: u8 = 2;

/// Packs `vocabulary`.
pub fn write(vocabulary: &Vocabulary) -> Vec<u8> {
    let mut table = Vec::new();
    for id in 0..vocabulary.size() as u32 {
        if let Some(bytes) = vocabulary.bytes(id) {
            table.extend(id.to_le_bytes());
            table.extend((bytes.len() as u32).to_le_bytes());
            let added = if vocabulary.is_added(id) { ADDED } else { 0 };
            let ends_turn = if vocabulary.ends_turn(id) {
                ENDS_TURN
            } else {
                0
            };
            table.push(added | ends_turn);
            table.extend(bytes);
        }
    }
    table
}

/// Unpacks what [`write`] made.
pub fn read(mut table: &[u8]) -> Vocabulary {
    let mut end_of_turn = Vec::new();
    let vocabulary = Vocabulary::from_tokens(iter::from_fn(|| {
        let (id, rest) = table.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (flags, rest) = rest.split_first()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        table = rest;
        let id = u32::from_le_bytes(*id);
        if flags & ENDS_TURN != 0 {
            end_of_turn.push(id);
        }
        let added = flags & ADDED != 0;
        Some(Token { id, bytes, added })
    }));
    vocabulary.with_end_of_turn(end_of_turn)
}
