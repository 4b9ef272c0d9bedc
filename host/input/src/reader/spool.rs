//! Holds the items of a list until its end.
//!
//! kubectl prints `items` ahead of `kind`, so only the end tells whether they are a list's items, and of what kind.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;

use super::error::{Cause, Fault};

/// Past this, items go to a temporary file that has no name, and so vanishes with the process.
const IN_MEMORY: usize = 8 << 20;

/// Each item is its line in the input, as 8 bytes, then its compact JSON and a line break.
pub(super) struct Spool {
    file: BufWriter<SpooledTempFile>,
    /// The length of the items as JSON, with a comma for each.
    pub bytes: usize,
}

impl Spool {
    pub fn new() -> Self {
        Self { file: BufWriter::new(SpooledTempFile::new(IN_MEMORY)), bytes: 0 }
    }

    pub fn push(&mut self, line: u64, json: &str) -> Result<(), Fault> {
        self.bytes += json.len() + 1;
        let parts = [&line.to_le_bytes(), json.as_bytes(), b"\n"];
        parts.iter().try_for_each(|part| self.file.write_all(part)).map_err(|error| Cause::Spool(error).at(line))
    }

    pub fn into_items(self) -> Result<Items, Cause> {
        let mut file = self.file.into_inner().map_err(|error| Cause::Spool(error.into_error()))?;
        file.rewind().map_err(Cause::Spool)?;
        Ok(Items(BufReader::new(file)))
    }
}

pub(super) struct Items(BufReader<SpooledTempFile>);

impl Items {
    /// The next item's line and JSON.
    pub fn pop(&mut self) -> Result<Option<(u64, String)>, Cause> {
        self.read().map_err(Cause::Spool)
    }

    fn read(&mut self) -> io::Result<Option<(u64, String)>> {
        if self.0.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (mut line, mut json) = ([0; 8], String::new());
        self.0.read_exact(&mut line)?;
        self.0.read_line(&mut json)?;
        json.pop();
        Ok(Some((u64::from_le_bytes(line), json)))
    }
}
