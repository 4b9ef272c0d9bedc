//! rewire.
