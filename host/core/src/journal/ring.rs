//! A bounded log of rows, kept as bytes in blocks. Writing one allocates nothing, and forgetting frees a whole block.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::PolicyInfo;

/// A block is sealed once it has this many bytes.
const BLOCK: usize = 16 << 10;
/// Room for the row that fills a block, unless it is a long one.
const SLACK: usize = 512;

pub struct RingBuffer {
    /// It keeps at least this many rows, unless they take more than `max_bytes`.
    rows_wanted: usize,
    max_bytes: usize,
    /// Oldest first.
    sealed: VecDeque<Arc<Block>>,
    open: Block,
    /// In the sealed blocks.
    rows: usize,
    bytes: usize,
    /// The time of the latest row that was pushed out, in Unix milliseconds.
    pub forgotten_until: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Block {
    bytes: Vec<u8>,
    /// Where each row starts. That is within [`BLOCK`].
    starts: Vec<u16>,
    infos: PolicyInfos,
    latest_ms: u64,
}

/// The versions of watches that a block's rows name by number.
#[derive(Clone, Default)]
pub struct PolicyInfos(Vec<Arc<PolicyInfo>>);

impl PolicyInfos {
    pub fn number(&mut self, info: &Arc<PolicyInfo>) -> usize {
        self.0.iter().rposition(|known| Arc::ptr_eq(known, info)).unwrap_or_else(|| {
            self.0.push(info.clone());
            self.0.len() - 1
        })
    }

    pub fn get(&self, number: usize) -> &Arc<PolicyInfo> {
        &self.0[number]
    }
}

impl RingBuffer {
    pub fn new(rows_wanted: usize, max_bytes: usize) -> Self {
        let (sealed, open) = Default::default();
        Self { rows_wanted, max_bytes, sealed, open, rows: 0, bytes: 0, forgotten_until: None }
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

    /// Oldest first. The reader takes its time over them, and no writer waits.
    pub fn blocks(&self) -> Vec<Arc<Block>> {
        self.sealed.iter().cloned().chain([Arc::new(self.open.clone())]).collect()
    }

    fn seal(&mut self) {
        let (bytes, starts) = (Vec::with_capacity(BLOCK + SLACK), Vec::with_capacity(self.open.len()));
        let mut block = std::mem::replace(&mut self.open, Block { bytes, starts, ..Block::default() });
        block.bytes.shrink_to(BLOCK + SLACK);
        (self.rows, self.bytes) = (self.rows + block.len(), self.bytes + block.bytes.len());
        self.sealed.push_back(Arc::new(block));
        while self.sealed.len() > 1
            && (self.bytes > self.max_bytes || self.rows - self.sealed[0].len() >= self.rows_wanted)
            && let Some(oldest) = self.sealed.pop_front()
        {
            (self.rows, self.bytes) = (self.rows - oldest.len(), self.bytes - oldest.bytes.len());
            self.forgotten_until = self.forgotten_until.max(Some(oldest.latest_ms));
        }
    }
}

impl Block {
    fn len(&self) -> usize {
        self.starts.len()
    }
}

/// Where a row is. It keeps the row's block in memory.
#[derive(Clone)]
pub struct RowRef {
    block: Arc<Block>,
    start: u16,
}

impl RowRef {
    pub fn infos(&self) -> &PolicyInfos {
        &self.block.infos
    }

    /// It must be of the type that was pushed.
    pub fn row<'a, Row: Deserialize<'a>>(&'a self) -> Row {
        postcard::from_bytes(&self.block.bytes[self.start.into()..]).expect("the tape wrote this row")
    }
}

/// The rows of `blocks`, newest first, less the oldest `skipped`.
pub fn rows_of(blocks: &[Arc<Block>], skipped: usize) -> impl Iterator<Item = RowRef> {
    let count = blocks.iter().map(|block| block.len()).sum::<usize>().saturating_sub(skipped);
    let rows_of = blocks.iter().rev().flat_map(|block| block.starts.iter().rev().map(move |start| (block, *start)));
    rows_of.take(count).map(|(block, start)| RowRef { block: block.clone(), start })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(ring: &RingBuffer, skipped: usize) -> Vec<u64> {
        rows_of(&ring.blocks(), skipped).map(|at| at.row::<(u64, &str)>().0).collect()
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
