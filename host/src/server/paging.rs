//! The part of a list that a request asks for.

const MAX_LIMIT: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

impl Page {
    /// `usual` is the limit of a request that names none.
    pub fn new(offset: Option<usize>, limit: Option<usize>, usual: usize) -> Self {
        Self { offset: offset.unwrap_or(0), limit: limit.map_or(usual, |limit| limit.min(MAX_LIMIT)) }
    }

    pub fn of<T>(self, list: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        list.into_iter().skip(self.offset).take(self.limit)
    }

    /// How long a list must be to fill the page.
    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}
