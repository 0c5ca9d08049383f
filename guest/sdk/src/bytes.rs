//! Appending a few bytes. A copy of unknown length is a call out of WebAssembly, which costs more
//! than the short texts of a call do.

use std::mem::MaybeUninit;

/// Appends `more` to `bytes`.
#[inline(never)]
pub(crate) fn append(bytes: &mut Vec<u8>, more: &[u8]) {
    bytes.reserve(more.len());
    let room = &mut bytes.spare_capacity_mut()[..more.len()];
    match more.len() {
        0 => {}
        1 => copy_ends::<1>(room, more),
        2..4 => copy_ends::<2>(room, more),
        4..8 => copy_ends::<4>(room, more),
        8..16 => copy_ends::<8>(room, more),
        16..=32 => copy_ends::<16>(room, more),
        _ => _ = room.write_copy_of_slice(more),
    }
    // SAFETY: every arm above has written all of `room`.
    unsafe { bytes.set_len(bytes.len() + more.len()) }
}

/// Appends `more` to `text`.
#[inline(always)]
pub(crate) fn append_text(text: &mut String, more: &str) {
    // SAFETY: UTF-8 after UTF-8 is UTF-8.
    append(unsafe { text.as_mut_vec() }, more.as_bytes());
}

/// Copies the first and the last `N` bytes, which is all of at most twice as many.
#[inline(always)]
fn copy_ends<const N: usize>(room: &mut [MaybeUninit<u8>], from: &[u8]) {
    assert!(room.len() == from.len() && from.len() >= N);
    let (to, last) = (room.as_mut_ptr().cast::<u8>(), from.len() - N);
    // SAFETY: both ranges lie inside both slices, as asserted, and `room` is borrowed mutably.
    unsafe {
        to.copy_from_nonoverlapping(from.as_ptr(), N);
        to.add(last)
            .copy_from_nonoverlapping(from.as_ptr().add(last), N);
    }
}

/// As the method of slices, which compares a byte at a time in WebAssembly.
#[inline(always)]
pub(crate) fn starts_with(text: &[u8], start: &[u8]) -> bool {
    let Some(text) = text.get(..start.len()) else {
        return false;
    };
    match start.len() {
        1 => text[0] == start[0],
        2..4 => have_same_ends::<2>(text, start),
        4..8 => have_same_ends::<4>(text, start),
        8..16 => have_same_ends::<8>(text, start),
        16..=32 => have_same_ends::<16>(text, start),
        length => crate::matcher::common_prefix(text, start) == length,
    }
}

/// Compares the first and the last `N` bytes, which is all of at most twice as many.
#[inline(always)]
fn have_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
    let number = |part: Option<&[u8; N]>| {
        let mut bytes = [0; 16];
        bytes[..N].copy_from_slice(part.unwrap_or(&[0; N]));
        u128::from_le_bytes(bytes)
    };
    number(one.first_chunk()) == number(other.first_chunk())
        && number(one.last_chunk()) == number(other.last_chunk())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_is_appended_whole() {
        let source: Vec<u8> = (1..=70).collect();
        for length in 0..source.len() {
            let mut bytes = vec![0];
            super::append(&mut bytes, &source[..length]);
            assert_eq!(bytes, [&[0], &source[..length]].concat());
        }
    }
}
