//! The common case, a small edit to a long list, found in the lists' text without decoding what is equal.

use memchr::{memchr, memchr_iter, memchr3, memmem, memrchr};

/// Each name in the part that differs costs a search of the other list. Past this many bytes, sorting is cheaper.
const LONGEST_EDIT: usize = 1024;

/// The names that are in exactly one of two JSON lists. None where they have to be decoded to tell.
pub(crate) fn small_edit(old: &[u8], new: &[u8]) -> Option<Vec<String>> {
    if old == new {
        return Some(Vec::new());
    }
    let (old, new) = (plain_elements(old)?, plain_elements(new)?);
    // Both cuts move outwards to a comma, so that what lies between them is whole names.
    let head = memrchr(b',', &old[..common_prefix(old, new)]).unwrap_or(0);
    let suffix = &old[old.len() - common_suffix(&old[head..], &new[head..])..];
    let tail = memchr(b',', suffix).map_or(0, |comma| suffix.len() - comma);
    let mut names = Vec::new();
    for (list, other) in [(old, new), (new, old)] {
        let edit = &list[head..list.len() - tail];
        if edit.len() > LONGEST_EDIT {
            return None;
        }
        for quoted in edit.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|quoted| !quoted.is_empty()) {
            // All of the other list is searched: a name may be repeated in the part that is equal.
            if memmem::find(other, quoted).is_none() {
                names.push(str::from_utf8(quoted).ok()?.trim_matches('"').to_owned());
            }
        }
    }
    Some(names)
}

/// The text between a list's brackets, if it is all strings with no escape or comma in them.
/// In such a text every comma is a separator, and a quoted name matches only a whole element.
fn plain_elements(list: &[u8]) -> Option<&[u8]> {
    let elements = list.strip_prefix(b"[")?.strip_suffix(b"]")?;
    let count = |byte| memchr_iter(byte, elements).count();
    (memchr3(b'\\', b'[', b'{', elements).is_none() && count(b'"') == 2 * (count(b',') + 1)).then_some(elements)
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks().0.iter().zip(b.as_chunks().0).take_while(|(a, b)| same_word(a, b)).count();
    8 * words + a[8 * words..].iter().zip(&b[8 * words..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let pairs = a.as_rchunks().1.iter().rev().zip(b.as_rchunks().1.iter().rev());
    let words = pairs.take_while(|(a, b)| same_word(a, b)).count();
    let (a, b) = (&a[..a.len() - 8 * words], &b[..b.len() - 8 * words]);
    8 * words + a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}

fn same_word(a: &[u8; 8], b: &[u8; 8]) -> bool {
    u64::from_ne_bytes(*a) == u64::from_ne_bytes(*b)
}
