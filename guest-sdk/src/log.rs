//! Macros that write to the host's log.

use std::fmt;

/// How much a line matters.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

/// Sends one line to the host.
pub fn log(level: Level, message: fmt::Arguments<'_>) {
    crate::backend::log(level, &fmt::format(message));
}

/// Writes to the host's log at the trace level, with the arguments of [`format!`].
///
/// ```
/// kube_rewire_sdk::trace!("found {} bindings", 3);
/// ```
#[macro_export]
macro_rules! trace {
    ($($message:tt)+) => { $crate::__private::log($crate::__private::Level::Trace, ::core::format_args!($($message)+)) };
}

/// Writes to the host's log at the debug level, with the arguments of [`format!`].
///
/// ```
/// kube_rewire_sdk::debug!("found {} bindings", 3);
/// ```
#[macro_export]
macro_rules! debug {
    ($($message:tt)+) => { $crate::__private::log($crate::__private::Level::Debug, ::core::format_args!($($message)+)) };
}

/// Writes to the host's log at the info level, with the arguments of [`format!`].
///
/// ```
/// kube_rewire_sdk::info!("found {} bindings", 3);
/// ```
#[macro_export]
macro_rules! info {
    ($($message:tt)+) => { $crate::__private::log($crate::__private::Level::Info, ::core::format_args!($($message)+)) };
}

/// Writes to the host's log at the warn level, with the arguments of [`format!`].
///
/// ```
/// kube_rewire_sdk::warn!("found {} bindings", 3);
/// ```
#[macro_export]
macro_rules! warn {
    ($($message:tt)+) => { $crate::__private::log($crate::__private::Level::Warn, ::core::format_args!($($message)+)) };
}

/// Writes to the host's log at the error level, with the arguments of [`format!`].
///
/// ```
/// kube_rewire_sdk::error!("found {} bindings", 3);
/// ```
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => { $crate::__private::log($crate::__private::Level::Error, ::core::format_args!($($message)+)) };
}
