//! What the tests of replay input share.

mod files;
mod formats;
mod refusals;

use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use flate2::write::GzEncoder;

use super::error::Cause;
use super::*;

const POD: &str = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"é😀"}}"#;

/// Reads a stream as the file `in`.
fn reader(stream: impl Read + Send + 'static) -> Reader {
    Reader::of_stream("in".into(), stream)
}

fn read(bytes: impl Into<Vec<u8>>) -> Reader {
    reader(Cursor::new(bytes.into()))
}

fn objects(reader: Reader) -> Vec<String> {
    reader.map(|item| item.unwrap().object.unwrap()).collect()
}

fn refusal(mut reader: Reader) -> Error {
    reader.find_map(Result::err).expect("the input was accepted")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Gives one byte for each read, so that every token straddles the end of the buffer.
struct Trickle<R>(R);

impl<R: Read> Read for Trickle<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}
