//! The kernels that an error names.

use std::fmt;

use crate::hsa::format_as;

/// How many kernels an error's text lists. The error's fields have them all.
const MOST_LISTED: usize = 8;

/// A kernel with one or more launches on a queue that were not known to have finished.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct InFlight {
    /// The kernel's name.
    pub kernel: String,
    /// The queue, with its label.
    pub queue: String,
}

format_as!(Display for InFlight, |it| "kernel {:?} on {}", it.kernel, it.queue);

/// A further sentence for an error, or nothing if no work is in flight.
pub(crate) struct Listing<'a> {
    pub(crate) kernels: &'a [InFlight],
    pub(crate) copies: usize,
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items: Vec<_> =
            self.kernels.iter().take(MOST_LISTED).map(InFlight::to_string).collect();
        let mut count = |count: usize, one: &str, many: &str| match count {
            0 => {}
            1 => items.push(format!("1 {one}")),
            _ => items.push(format!("{count} {many}")),
        };
        count(self.kernels.len().saturating_sub(MOST_LISTED), "more kernel", "more kernels");
        count(self.copies, "copy", "copies");
        if items.is_empty() { Ok(()) } else { write!(f, ". In flight: {}", items.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(kernels: usize, copies: usize) -> String {
        let kernel = |n| InFlight { kernel: format!("k\n{n}"), queue: "queue 1".into() };
        Listing { kernels: &Vec::from_iter((1..=kernels).map(kernel)), copies }.to_string()
    }

    #[test]
    fn a_listing_counts_what_it_leaves_out() {
        assert_eq!(listed(0, 0), "");
        assert_eq!(listed(0, 1), ". In flight: 1 copy");
        assert_eq!(
            listed(2, 3),
            r#". In flight: kernel "k\n1" on queue 1, kernel "k\n2" on queue 1, 3 copies"#
        );
        assert!(listed(8, 0).ends_with(r#""k\n8" on queue 1"#));
        assert!(listed(11, 0).ends_with(r#""k\n8" on queue 1, 3 more kernels"#));
    }
}
