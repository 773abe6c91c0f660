//! An error that gives back what the call was given.

use std::fmt;

use crate::Error;

/// The error of a call that consumes a value, together with that value, so that the caller can have
/// it back. `?` turns it into an [`Error`].
pub struct Rejected<T>(Box<(T, Error)>);

impl<T> Rejected<T> {
    pub(crate) fn new(value: T, error: impl Into<Error>) -> Self {
        Self(Box::new((value, error.into())))
    }

    /// Why the call failed.
    pub fn error(&self) -> &Error {
        &self.0.1
    }

    /// Returns the value that the call was given, unchanged.
    pub fn into_value(self) -> T {
        self.0.0
    }
}

impl<T> From<Rejected<T>> for Error {
    fn from(rejected: Rejected<T>) -> Self {
        rejected.0.1
    }
}

impl<T> fmt::Display for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error().fmt(f)
    }
}

impl<T> fmt::Debug for Rejected<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rejected").field(self.error()).finish()
    }
}

impl<T> std::error::Error for Rejected<T> {}
