//! Events for `tracing`, which cost nothing without that feature.
//!
//! Nothing logs on the path of a launch or of a cached allocation.

/// Logs a message at a level such as `DEBUG`, with the target `hsa`.
#[cfg(feature = "tracing")]
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        tracing::event!(
            target: "hsa", tracing::Level::$level, $($message)*
        )
    };
}

/// Without the feature, this only checks that the message compiles.
#[cfg(not(feature = "tracing"))]
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        if false {
            let _ = format_args!($($message)*);
        }
    };
}

pub(crate) use log;
