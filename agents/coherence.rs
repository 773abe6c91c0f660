//! What a launch must know of a GPU's L2 cache.

use crate::agents::Agent;

impl Agent {
    /// The bytes in a line of the L2 cache: a power of two, up to a page.
    pub(crate) fn l2_line(&self) -> usize {
        // Some drivers list no line size, and ROCr then gives 0 or 64.
        let least = if self.name().is_ok_and(|name| is_rdna4_or_later(&name)) { 256 } else { 64 };
        self.cache_line_size().unwrap_or(0).clamp(least, 4096).next_power_of_two() as usize
    }

    /// Whether every launch must acquire at system scope. On these GPUs a narrower fence leaves
    /// even fine-grained host memory stale in the L2 cache.
    pub(crate) fn needs_system_acquire(&self) -> bool {
        self.name().is_ok_and(|name| is_rdna4_or_later(&name))
    }
}

/// gfx125x is an Instinct processor, which HIP fences like the earlier ones.
fn is_rdna4_or_later(processor: &str) -> bool {
    matches!(
        processor.strip_prefix("gfx").unwrap_or_default().as_bytes(),
        [b'1', b'2', b'0', _] | [b'1', b'3'..=b'9', _, _]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wide_fence_starts_with_rdna4() {
        assert!(["gfx1200", "gfx1201", "gfx1310"].into_iter().all(is_rdna4_or_later));
        assert!(!["gfx950", "gfx1030", "gfx1151", "gfx1250"].into_iter().any(is_rdna4_or_later));
    }
}
