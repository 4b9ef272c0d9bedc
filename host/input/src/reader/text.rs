//! A buffer on a stream of UTF-8, which can look ahead and go back to a bookmark.
//!
//! A document that starts like JSON and proves to be YAML is read twice, which `BufReader` cannot do
//! (`files_as_people_save_them_give_the_same_objects`).

use std::borrow::Cow;
use std::io::{self, Read};

use super::error::{Cause, Fault};
use super::limits::MAX_VALUE_BYTES;

const CHUNK: usize = 64 << 10;

pub(super) struct Text<'a> {
    /// `None` once there is nothing more to read.
    stream: Option<Box<dyn Read + Send>>,
    /// Bytes read and not yet in `window`: part of a character, or bytes that are not UTF-8.
    undecoded: Vec<u8>,
    window: Cow<'a, str>,
    position: usize,
    /// The line of `position`. A caller that advances past a line break increments it.
    pub line: u64,
    /// The position and line to go back to.
    bookmark: Option<(usize, u64)>,
}

impl<'a> Text<'a> {
    pub fn from_stream(stream: Box<dyn Read + Send>) -> Self {
        Self { stream: Some(stream), ..Self::whole("", 1) }
    }

    /// Text that is all in memory, and starts on `line` of its file.
    pub fn whole(text: &'a str, line: u64) -> Self {
        Self { stream: None, undecoded: Vec::new(), window: text.into(), position: 0, line, bookmark: None }
    }

    /// The buffered text from the current position on.
    pub fn ready(&self) -> &str {
        &self.window[self.position..]
    }

    /// Consumes `bytes` of [`Self::ready`], which must end at a character boundary.
    pub fn advance(&mut self, bytes: usize) {
        self.position += bytes;
    }

    /// The byte `offset` ahead, or `None` past the end. It waits for no more input than that.
    #[inline]
    pub fn peek(&mut self, offset: usize) -> Result<Option<u8>, Fault> {
        loop {
            if let Some(&byte) = self.window.as_bytes().get(self.position + offset) {
                return Ok(Some(byte));
            }
            if !self.fill()? {
                return Ok(None);
            }
        }
    }

    /// Whether `word` comes next, before white space or the end.
    pub fn is_at_word(&mut self, word: &str) -> Result<bool, Fault> {
        for (offset, byte) in word.bytes().enumerate() {
            if self.peek(offset)? != Some(byte) {
                return Ok(false);
            }
        }
        Ok(self.peek(word.len())?.is_none_or(|byte| byte.is_ascii_whitespace()))
    }

    /// Whether `---` or `...` comes next. At the start of a line, either ends a YAML document.
    pub fn is_at_separator(&mut self) -> Result<bool, Fault> {
        Ok(self.is_at_word("---")? || self.is_at_word("...")?)
    }

    /// Consumes everything before the next line break.
    pub fn skip_line(&mut self) -> Result<(), Fault> {
        while self.peek(0)?.is_some_and(|byte| !matches!(byte, b'\n' | b'\r')) {
            self.advance(self.ready().find(['\n', '\r']).unwrap_or(self.ready().len()));
        }
        Ok(())
    }

    pub fn bookmark(&mut self) {
        self.bookmark = Some((self.position, self.line));
    }

    pub fn drop_bookmark(&mut self) {
        self.bookmark = None;
    }

    /// Goes back to the bookmark, and says whether it could. A bookmark expires after [`MAX_VALUE_BYTES`].
    pub fn rewind(&mut self) -> bool {
        let Some((position, line)) = self.bookmark.take() else { return false };
        self.position = position;
        self.line = line;
        true
    }

    /// Reads once more, and says whether the stream goes on.
    #[cold]
    fn fill(&mut self) -> Result<bool, Fault> {
        let Some(stream) = &mut self.stream else { return Ok(false) };
        if std::str::from_utf8(&self.undecoded).is_err_and(|error| error.error_len().is_some()) {
            return Err(Cause::Encoding.at(self.line));
        }
        let kept = self.undecoded.len();
        self.undecoded.resize(kept + CHUNK, 0);
        let outcome = stream.read(&mut self.undecoded[kept..]);
        self.undecoded.truncate(kept + outcome.as_ref().unwrap_or(&0));
        match outcome {
            Ok(0) if kept > 0 => return Err(Cause::CutShort.at(self.line)),
            Ok(0) => self.stream = None,
            Ok(_) => self.decode(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(Cause::CutShort.at(self.line)),
            Err(error) => return Err(Cause::Read(error).at(self.line)),
        }
        Ok(self.stream.is_some())
    }

    /// Drops the consumed text, and moves the valid UTF-8 at the start of `undecoded` into the window.
    fn decode(&mut self) {
        self.bookmark.take_if(|(position, _)| self.position - *position > MAX_VALUE_BYTES);
        let passed = match &mut self.bookmark {
            Some((position, _)) => std::mem::take(position),
            None => self.position,
        };
        let window = self.window.to_mut();
        window.drain(..passed);
        self.position -= passed;

        let valid = std::str::from_utf8(&self.undecoded)
            .unwrap_or_else(|_| self.undecoded.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        window.push_str(valid);
        self.undecoded.drain(..valid.len());
    }
}
