//! A bounded log of rows, kept as bytes in blocks. A full block is compressed, and forgetting frees a whole one.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::PolicyInfo;

/// A block is sealed once it has this many bytes.
const BLOCK: usize = 16 << 10;

#[derive(Default)]
pub struct RingBuffer {
    /// The buffer keeps at least this many rows, unless they take more than `max_bytes`.
    min_rows: usize,
    max_bytes: usize,
    /// The full blocks, oldest first.
    sealed: VecDeque<Arc<Sealed>>,
    open: Block,
    sealed_rows: usize,
    sealed_bytes: usize,
    /// The time of the latest row that was pushed out, in Unix milliseconds.
    pub forgotten_until: Option<u64>,
}

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    /// The offset of each row. It is less than [`BLOCK`], so it fits in 16 bits.
    starts: Vec<u16>,
    infos: PolicyInfos,
    latest_ms: u64,
}

/// A block whose bytes are compressed.
pub struct Sealed {
    block: Block,
    /// How many bytes it had before.
    size: usize,
}

impl Sealed {
    fn of(open: &Block) -> Arc<Self> {
        let Block { starts, infos, latest_ms, .. } = open;
        // The copy takes no more memory than it needs.
        let bytes = lz4_flex::block::compress(&open.bytes).as_slice().into();
        let block = Block { bytes, starts: starts.clone(), infos: infos.clone(), latest_ms: *latest_ms };
        Arc::new(Self { block, size: open.bytes.len() })
    }

    fn open(&self) -> Arc<Block> {
        let Block { bytes, starts, infos, latest_ms } = &self.block;
        let bytes = lz4_flex::block::decompress(bytes, self.size).expect("the ring buffer compressed this block");
        Arc::new(Block { bytes, starts: starts.clone(), infos: infos.clone(), latest_ms: *latest_ms })
    }

    fn rows(&self) -> usize {
        self.block.starts.len()
    }
}

/// The policies that a block's rows refer to. A row holds an index into this list.
#[derive(Clone, Default)]
pub struct PolicyInfos(Vec<Arc<PolicyInfo>>);

impl PolicyInfos {
    pub fn intern(&mut self, info: &Arc<PolicyInfo>) -> usize {
        self.0.iter().rposition(|known| Arc::ptr_eq(known, info)).unwrap_or_else(|| {
            self.0.push(info.clone());
            self.0.len() - 1
        })
    }

    pub fn get(&self, index: usize) -> &Arc<PolicyInfo> {
        &self.0[index]
    }
}

impl RingBuffer {
    pub fn new(min_rows: usize, max_bytes: usize) -> Self {
        Self { min_rows, max_bytes, ..Self::default() }
    }

    pub fn push<Row: Serialize>(&mut self, unix_ms: u64, row: impl FnOnce(&mut PolicyInfos) -> Row) {
        let Block { bytes, starts, infos, latest_ms } = &mut self.open;
        starts.push(bytes.len() as u16);
        *bytes = postcard::to_extend(&row(infos), std::mem::take(bytes)).expect("a row has lists of known lengths");
        *latest_ms = unix_ms.max(*latest_ms);
        if bytes.len() >= BLOCK {
            self.seal();
        }
    }

    /// A snapshot of the blocks, oldest first. It is read without the lock, so a slow reader delays no writer.
    pub fn blocks(&self) -> Vec<Arc<Sealed>> {
        self.sealed.iter().cloned().chain([Sealed::of(&self.open)]).collect()
    }

    fn seal(&mut self) {
        let full = Sealed::of(&self.open);
        self.sealed_rows += full.rows();
        self.sealed_bytes += full.size;
        self.sealed.push_back(full);
        let mut bytes = std::mem::take(&mut self.open).bytes;
        bytes.clear();
        bytes.shrink_to(2 * BLOCK);
        self.open.bytes = bytes;
        while self.sealed.len() > 1
            && (self.sealed_bytes > self.max_bytes || self.sealed_rows - self.sealed[0].rows() >= self.min_rows)
            && let Some(oldest) = self.sealed.pop_front()
        {
            self.sealed_rows -= oldest.rows();
            self.sealed_bytes -= oldest.size;
            self.forgotten_until = self.forgotten_until.max(Some(oldest.block.latest_ms));
        }
    }
}

/// A reference to a stored row. It keeps the row's block in memory.
#[derive(Clone)]
pub struct RowRef {
    block: Arc<Block>,
    start: u16,
}

impl RowRef {
    pub fn infos(&self) -> &PolicyInfos {
        &self.block.infos
    }

    /// `Row` must be the type that was pushed.
    pub fn decode<'a, Row: Deserialize<'a>>(&'a self) -> Row {
        postcard::from_bytes(&self.block.bytes[self.start.into()..]).expect("the ring buffer wrote this row")
    }
}

/// The rows of `blocks`, newest first, less the oldest `skipped`.
pub fn rows_of(blocks: &[Arc<Sealed>], skipped: usize) -> impl Iterator<Item = RowRef> {
    let count = blocks.iter().map(|block| block.rows()).sum::<usize>().saturating_sub(skipped);
    let rows = |block: Arc<Block>| {
        (0..block.starts.len()).rev().map(move |row| RowRef { start: block.starts[row], block: block.clone() })
    };
    blocks.iter().rev().map(|block| block.open()).flat_map(rows).take(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(ring: &RingBuffer, skipped: usize) -> Vec<u64> {
        rows_of(&ring.blocks(), skipped).map(|row| row.decode::<(u64, &str)>().0).collect()
    }

    #[test]
    fn it_keeps_the_latest_rows_and_says_up_to_when_it_forgot() {
        let (mut ring, text) = (RingBuffer::new(1000, usize::MAX), "x".repeat(100));
        for number in 0..5000 {
            ring.push(number, |_| (number, &text));
            assert!(number >= 1000 || ring.forgotten_until.is_none());
        }
        let kept = numbers(&ring, 0);
        assert!((1000..1000 + 2 * BLOCK / 100).contains(&kept.len()), "{}", kept.len());
        assert_eq!(kept, Vec::from_iter((ring.forgotten_until.unwrap() + 1..5000).rev()));
        assert_eq!(numbers(&ring, kept.len() - 2), [4999, 4998]);
    }

    #[test]
    fn long_rows_are_bounded_by_their_bytes_and_the_newest_is_always_kept() {
        let mut ring = RingBuffer::new(1000, 10 * BLOCK);
        (0..50).for_each(|number| ring.push(number, |_| (number, "x".repeat(3 * BLOCK))));
        assert_eq!(numbers(&ring, 0), [49, 48, 47]);
        ring.push(50, |_| (50u64, "x".repeat(20 * BLOCK)));
        assert_eq!(numbers(&ring, 0), [50]);
    }
}
