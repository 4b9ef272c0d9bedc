//! A plugin in JavaScript.
