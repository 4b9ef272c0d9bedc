//! Plugins in Python.
