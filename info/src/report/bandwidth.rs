//! The outcome of `--bandwidth`.

use super::records;

records! {
    /// The outcome of `--bandwidth`.
    pub struct Bandwidth {
        /// Whether the GPUs were simulated, so that the figures mean nothing.
        pub simulated: bool,
        /// The size of each copy.
        pub copy_bytes: u64,
        /// The GPUs that were measured.
        pub gpus: Vec<GpuBandwidth>,
    }

    /// One GPU's copies, in millions of bytes a second.
    pub struct GpuBandwidth {
        /// The GPU.
        pub gpu_index: u64,
        /// From pinned memory of its nearest CPU node.
        pub from_host_mb_per_s: u64,
        /// To that memory.
        pub to_host_mb_per_s: u64,
        /// The sum of both ways at once.
        pub both_ways_mb_per_s: u64,
        /// To each of the measured GPUs whose memory it reaches, and within its own.
        pub to_gpus: Vec<PeerBandwidth>,
    }

    /// Copies to one GPU.
    pub struct PeerBandwidth {
        /// That GPU.
        pub gpu_index: u64,
        /// Millions of bytes a second.
        pub mb_per_s: u64,
    }
}
