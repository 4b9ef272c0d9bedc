//! From an expression's text to a tree that the interpreter runs: `source` parses, `macros` expands, and `check`
//! refuses what cannot work and finds what must be fetched.

pub mod check;
mod flow;
mod literals;
pub mod macros;
mod names;
pub mod source;
mod steps;
pub mod tree;
