//! Finds the end of a JSON object or array 64 bytes at a time. Most of an event's bytes are only ever skipped.

use wide::u8x16;

const BLOCK: usize = 64;

/// The position after the container whose opening bracket is at `at`.
pub(super) fn container_end(bytes: &[u8], at: usize) -> Option<usize> {
    let (blocks, tail) = bytes.get(at..)?.as_chunks::<BLOCK>();
    let mut scanner = Scanner::default();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(end) = scanner.scan(block) {
            return Some(at + index * BLOCK + end);
        }
    }
    let mut padded = [b' '; BLOCK];
    padded[..tail.len()].copy_from_slice(tail);
    scanner.scan(&padded).map(|end| bytes.len() - tail.len() + end)
}

/// What one block leaves to the next. In a mask, bit `n` stands for the block's byte `n`.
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
    fn scan(&mut self, block: &[u8; BLOCK]) -> Option<usize> {
        let (mut quotes, mut backslashes, mut opening, mut closing) = (0, 0, 0, 0);
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let find = |lane: u8x16, byte: u8| u64::from(lane.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index);
            let lane = u8x16::from_array(*lane);
            // One bit sets a square bracket apart from a curly one.
            let folded = lane | u8x16::splat(0x20);
            quotes |= find(lane, b'"');
            backslashes |= find(lane, b'\\');
            opening |= find(folded, b'{');
            closing |= find(folded, b'}');
        }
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

        let (opening, mut brackets) = (opening & !quoted, (opening | closing) & !quoted);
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
            assert_eq!(container_end(&text.as_bytes()[..rng.usize(..text.len())], 0), None, "{text}");
        }
    }
}
