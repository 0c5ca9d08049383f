//! A vocabulary as plain bytes, in which it passes from one module or thread to another.
//!
//! Each token is its id and its length as little-endian `u32`s, a byte that is 1 if it is an added
//! token, and then its own bytes.

use std::iter;

use toolsift_stream::{Token, Vocabulary};

/// Packs `vocabulary`.
pub fn write(vocabulary: &Vocabulary) -> Vec<u8> {
    let mut table = Vec::new();
    for id in 0..vocabulary.size() as u32 {
        if let Some(bytes) = vocabulary.bytes(id) {
            table.extend(id.to_le_bytes());
            table.extend((bytes.len() as u32).to_le_bytes());
            table.push(vocabulary.is_added(id).into());
            table.extend(bytes);
        }
    }
    table
}

/// Unpacks what [`write`] made.
pub fn read(mut table: &[u8]) -> Vocabulary {
    Vocabulary::from_tokens(iter::from_fn(|| {
        let (id, rest) = table.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (added, rest) = rest.split_first()?;
        let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        table = rest;
        Some(Token {
            id: u32::from_le_bytes(*id),
            bytes,
            added: *added == 1,
        })
    }))
}
