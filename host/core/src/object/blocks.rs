//! Finds the end of a JSON object or array 64 bytes at a time. Most of an event's bytes are only ever skipped.

use wide::u8x16;

const BLOCK: usize = 64;

/// The position after the container whose opening bracket is at `at`.
pub(super) fn container_end(bytes: &[u8], at: usize) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[allow(unsafe_code)]
        // SAFETY: the function needs AVX2 and nothing else, and this processor has it.
        return unsafe { avx2::container_end(bytes, at) };
    }
    scan_blocks(bytes, at, Masks::of)
}

#[inline(always)]
fn scan_blocks(bytes: &[u8], at: usize, classify: impl Fn(&[u8; BLOCK]) -> Masks) -> Option<usize> {
    let (blocks, tail) = bytes.get(at..)?.as_chunks::<BLOCK>();
    let mut scanner = Scanner::default();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(end) = scanner.scan(classify(block)) {
            return Some(at + index * BLOCK + end);
        }
    }
    let mut padded = [b' '; BLOCK];
    padded[..tail.len()].copy_from_slice(tail);
    scanner.scan(classify(&padded)).map(|end| bytes.len() - tail.len() + end)
}

/// Where a block has each kind of byte. Bit `n` stands for its byte `n`.
#[derive(Default)]
struct Masks {
    quotes: u64,
    backslashes: u64,
    opening: u64,
    closing: u64,
}

/// The bit that sets a curly bracket apart from a square one.
const CURLY: u8 = 0x20;

impl Masks {
    #[inline(always)]
    fn of(block: &[u8; BLOCK]) -> Self {
        let mut masks = Self::default();
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let find = |lane: u8x16, byte: u8| u64::from(lane.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index);
            let lane = u8x16::from_array(*lane);
            masks.quotes |= find(lane, b'"');
            masks.backslashes |= find(lane, b'\\');
            masks.opening |= find(lane | u8x16::splat(CURLY), b'{');
            masks.closing |= find(lane | u8x16::splat(CURLY), b'}');
        }
        masks
    }
}

/// [`Masks::of`] with 32-byte lanes. Not every x86-64 processor has AVX2, so it is chosen at run time.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{BLOCK, CURLY, Masks, scan_blocks};

    #[target_feature(enable = "avx2")]
    pub fn container_end(bytes: &[u8], at: usize) -> Option<usize> {
        scan_blocks(bytes, at, |block: &[u8; BLOCK]| {
            let lanes: [__m256i; 2] = wide::bytemuck::cast(*block);
            let find = |set: u8, byte: u8| {
                let set = _mm256_set1_epi8(set as i8);
                let byte = _mm256_set1_epi8(byte as i8);
                let half = |lane| _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_or_si256(lane, set), byte)) as u32;
                u64::from(half(lanes[0])) | u64::from(half(lanes[1])) << 32
            };
            let quotes = find(0, b'"');
            Masks { quotes, backslashes: find(0, b'\\'), opening: find(CURLY, b'{'), closing: find(CURLY, b'}') }
        })
    }
}

/// The state that carries over from one block to the next.
#[derive(Default)]
struct Scanner {
    depth: u64,
    /// All ones inside a string.
    in_string: u64,
    /// 1 after a backslash that escapes the next byte.
    escaping: u64,
}

impl Scanner {
    /// The position in the block after the bracket that closes the container.
    #[inline(always)]
    fn scan(&mut self, Masks { mut quotes, backslashes, opening, closing }: Masks) -> Option<usize> {
        if backslashes | self.escaping != 0 {
            quotes &= !self.escaped(backslashes);
        }
        // A byte is in a string if an odd number of quotes come up to it.
        let mut quoted = quotes;
        for shift in [1, 2, 4, 8, 16, 32] {
            quoted ^= quoted << shift;
        }
        quoted ^= self.in_string;
        self.in_string = 0u64.wrapping_sub(quoted >> 63);

        let mut brackets = (opening | closing) & !quoted;
        let opening = opening & !quoted;
        while brackets != 0 {
            let position = brackets.trailing_zeros();
            self.depth = (self.depth + 2 * (opening >> position & 1)).wrapping_sub(1);
            if self.depth == 0 {
                return Some(position as usize + 1);
            }
            brackets &= brackets - 1;
        }
        None
    }

    /// The bytes that follow a backslash which is not itself escaped.
    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaping);
        let mut left = backslashes & !escaped;
        while left != 0 {
            let backslash = left & left.wrapping_neg();
            escaped |= backslash << 1;
            self.escaping = backslash >> 63;
            left &= !(backslash | backslash << 1);
        }
        escaped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_brackets_in_strings_count_for_nothing_wherever_a_block_ends() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut word = || {
                String::from_iter(
                    (0..rng.usize(..40)).map(|_| rng.choice(Vec::from_iter(r#"\\\""[]{}é ;="#.chars())).unwrap()),
                )
            };
            let text = serde_json::json!([word(), {word(): [[], {word(): word()}]}, word()]).to_string();
            let framed = format!("{}{text}{}", "x".repeat(rng.usize(..3)), r#"]"}"#.repeat(rng.usize(..30)));
            let start = framed.find('[').unwrap();
            assert_eq!(container_end(framed.as_bytes(), start), Some(start + text.len()), "{text}");
            assert_eq!(scan_blocks(framed.as_bytes(), start, Masks::of), Some(start + text.len()), "{text}");
            assert_eq!(container_end(&text.as_bytes()[..rng.usize(..text.len())], 0), None, "{text}");
        }
    }
}
