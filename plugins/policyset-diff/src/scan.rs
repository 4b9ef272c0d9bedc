//! The common case, a small edit to a long list, found in the lists' text without decoding what is equal.
//!
//! The host checks the time limit at each turn of a loop, so each loop here takes a block of bytes at a turn.

use wide::u8x16;

/// Each name in the part that differs costs a search of the other list. Past this many bytes, sorting is cheaper.
const LONGEST_EDIT: usize = 1024;
const BLOCK: usize = 64;

/// The names that are in exactly one of two JSON lists. None where they have to be decoded to tell.
pub(crate) fn small_edit(old: &[u8], new: &[u8]) -> Option<Vec<String>> {
    let prefix = common_prefix(old, new);
    if prefix == old.len() && prefix == new.len() {
        return Some(Vec::new());
    }
    let (old, new) = (elements(old).filter(|old| is_plain(old))?, elements(new)?);
    // Both cuts move outwards to a comma, so that what lies between them is whole names.
    let head = old.get(..prefix - 1)?.iter().rposition(|&byte| byte == b',').map_or(0, |comma| comma + 1);
    let suffix = &old[old.len() - common_suffix(&old[head..], new.get(head..)?)..];
    let tail = suffix.iter().position(|&byte| byte == b',').map_or(0, |comma| suffix.len() - comma);
    let (went, came) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    // The rest of the new list is the old one's, which is plain.
    if went.len().max(came.len()) > LONGEST_EDIT || !is_plain(came) {
        return None;
    }
    let mut names = Vec::new();
    for (edit, other) in [(went, new), (came, old)] {
        for quoted in edit.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            // All of the other list is searched: a name may be repeated in the part that is equal.
            if !contains(other, quoted) {
                names.push(str::from_utf8(quoted).ok()?.trim_matches('"').to_owned());
            }
        }
    }
    Some(names)
}

fn elements(list: &[u8]) -> Option<&[u8]> {
    list.strip_prefix(b"[")?.strip_suffix(b"]")
}

/// Whether a list's elements are all strings with no escape or comma in them.
/// In such a text every comma is a separator, and a quoted name matches only a whole element.
fn is_plain(elements: &[u8]) -> bool {
    let (blocks, rest) = elements.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut quotes, mut commas, mut least) = (0, 0, u8x16::splat(u8::MAX));
    // A lane counts in bytes, so it is emptied before it can overflow.
    for blocks in blocks.chunks(usize::from(u8::MAX) / 4).chain([&[last][..]]) {
        let (mut lane_quotes, mut lane_commas) = (u8x16::splat(0), u8x16::splat(0));
        for lane in blocks.iter().map(lanes) {
            for lane in lane {
                // A match is all ones, or minus one.
                lane_quotes -= lane.simd_eq(u8x16::splat(b'"'));
                lane_commas -= lane.simd_eq(u8x16::splat(b','));
                // This makes 0 of `[` and `{`, 1 of `\` and `|`, and more of any other byte.
                least = least.min((lane | u8x16::splat(0x20)) - u8x16::splat(b'{'));
            }
        }
        let sum = |lane: u8x16| lane.to_array().into_iter().map(usize::from).sum::<usize>();
        (quotes, commas) = (quotes + sum(lane_quotes), commas + sum(lane_commas));
    }
    quotes == 2 * (commas + 1) && least.to_array().iter().all(|&byte| byte > 1)
}

/// Names tend to begin alike, so it compares in full only where the last two characters and the quote agree.
fn contains(text: &[u8], quoted: &[u8]) -> bool {
    let ends_at = |end: usize| text[..end].ends_with(quoted);
    let mut done = 0;
    if let Some(ending) = quoted.last_chunk::<3>().map(|ending| ending.map(u8x16::splat)) {
        while let Some(window) = text[done..].first_chunk::<{ BLOCK + 2 }>() {
            let shifted = |by: usize| lanes(window[by..].first_chunk().expect("the window has room"));
            let (a, b, c) = (shifted(0), shifted(1), shifted(2));
            let agree = |n: usize| a[n].simd_eq(ending[0]) & b[n].simd_eq(ending[1]) & c[n].simd_eq(ending[2]);
            let hits = [agree(0), agree(1), agree(2), agree(3)];
            if (hits[0] | hits[1] | hits[2] | hits[3]).to_bitmask() != 0 {
                let mut hits = hits.iter().rev().fold(0, |mask, lane| mask << 16 | u64::from(lane.to_bitmask()));
                while hits != 0 {
                    if ends_at(done + hits.trailing_zeros() as usize + 3) {
                        return true;
                    }
                    hits &= hits - 1;
                }
            }
            done += BLOCK;
        }
    }
    (done..text.len()).any(|last| text[last] == b'"' && ends_at(last + 1))
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let equal = BLOCK * a.as_chunks().0.iter().zip(b.as_chunks().0).take_while(|(a, b)| same(a, b)).count();
    equal + a[equal..].iter().zip(&b[equal..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let pairs = a.as_rchunks().1.iter().rev().zip(b.as_rchunks().1.iter().rev());
    let equal = BLOCK * pairs.take_while(|(a, b)| same(a, b)).count();
    let (a, b) = (&a[..a.len() - equal], &b[..b.len() - equal]);
    equal + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

#[inline(always)]
fn same(a: &[u8; BLOCK], b: &[u8; BLOCK]) -> bool {
    let (a, b) = (lanes(a), lanes(b));
    (a[0].simd_eq(b[0]) & a[1].simd_eq(b[1]) & a[2].simd_eq(b[2]) & a[3].simd_eq(b[3])).all()
}

#[inline(always)]
fn lanes(block: &[u8; BLOCK]) -> [u8x16; 4] {
    wide::bytemuck::cast(*block)
}
