//! Plugins in Go.
