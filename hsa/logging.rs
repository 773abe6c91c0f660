//! Events for `tracing`, which cost nothing without that feature.
//!
//! Nothing logs on the path of a launch or of a cached allocation.

#[cfg(feature = "tracing")]
pub use tracing;

/// Logs a message at a level such as `DEBUG`, with the target `hsa`.
#[cfg(feature = "tracing")]
#[doc(hidden)]
#[macro_export]
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        $crate::logging::tracing::event!(
            target: "hsa", $crate::logging::tracing::Level::$level, $($message)*
        )
    };
}

/// Only checks the message.
#[cfg(not(feature = "tracing"))]
#[doc(hidden)]
#[macro_export]
macro_rules! log {
    ($level:ident, $($message:tt)*) => {
        if false {
            let _ = format_args!($($message)*);
        }
    };
}
