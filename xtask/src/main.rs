//! rewire.
fn main() {}
