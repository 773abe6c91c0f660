//! Work in the patterns of a real runtime, and what a side must offer to be timed on it.

mod in_rust;
mod list;
mod plan;

use std::time::Duration;

use anyhow::Result;

pub use self::in_rust::RustSide;
pub use self::list::{Step, WORKLOADS, Workload, device_workloads};
pub use self::plan::{ELEMENTS, FILLER, HEAP_ELEMENTS, KERNELS, Launch, Operation, Operator, Plan};

/// The OpenCL C of [`KERNELS`].
pub const SOURCE: &str = include_str!("kernels.cl");

/// Rust, C or HIP, with the streams, buffers and kernels of one [`Plan`].
pub trait Side {
    /// Submits the plan's launches.
    fn launch(&mut self) -> Result<()>;

    /// Submits a plan of one stream. Each launch writes a buffer that is allocated in the stream's
    /// order. It reads the previous launch's output, which is then dropped.
    fn launch_eagerly(&mut self) -> Result<()>;

    /// Submits the plan's launches, and `operation` with each of them.
    fn launch_with(&mut self, operation: Operation) -> Result<()>;

    /// Makes a recording of a plan of one stream. The side must hold no recording yet.
    fn record(&mut self) -> Result<()>;

    /// Submits the recording.
    fn replay(&mut self) -> Result<()>;

    fn drop_recording(&mut self);

    /// Waits for every stream.
    fn wait(&mut self) -> Result<()>;
}

/// A side that times its work on the device, with events.
pub trait Stopwatch: Side {
    /// Records an event on the first stream, which a plan's first launch takes.
    fn start(&mut self) -> Result<()>;

    /// Records an event on every stream, and waits. Returns the time from the start to the latest.
    fn stop(&mut self) -> Result<Duration>;
}
