//! The name by which reports know a buffer.

use super::{Buffer, Elements};
use crate::pools::Block;

impl<T> Buffer<T> {
    /// Names the buffer, for `Debug` and for the report of a fault.
    ///
    /// Any text will do: errors show its first 200 characters, escaped. An empty text removes the
    /// label. The label stays through casts, grants and exports, but is not copied with the data.
    pub fn set_label(&self, label: impl AsRef<str>) {
        self.block().registration.set_label(label.as_ref());
    }

    /// The buffer with this [label](Self::set_label).
    #[must_use]
    pub fn labelled(self, label: impl AsRef<str>) -> Self {
        self.set_label(label);
        self
    }
}

impl<T> Elements<T> {
    /// The [label](Buffer::set_label) of the buffer.
    pub fn label(&self) -> Option<String> {
        self.block().label()
    }
}

impl Block {
    pub(crate) fn label(&self) -> Option<String> {
        self.registration.label().map(|label| label.as_str().to_owned())
    }
}
