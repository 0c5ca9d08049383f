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

/// `bytes` as text, if they are UTF-8. Most are ASCII, which is quicker to tell.
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).ok()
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
