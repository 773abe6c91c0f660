//! Running code in `hsa-driver`: code objects, kernels and queues.
//!
//! Depend on `hsa-driver`, which re-exports what is public here.

mod arguments;
mod code_object;
mod footprint;
mod grid;
mod hostcall;
mod kernel;
mod module;
mod printf;
mod queue;
mod recording;
mod submit;

#[doc(hidden)]
pub use arguments::Form;
pub use arguments::{
    Address, Argument, ArgumentList, Arguments, BufferList, Buffers, GroupMemory, RawArguments,
    Using, Value, ValueBytes,
};
pub use code_object::{
    ArgumentInfo, Bundle, BundleEntry, CodeFile, CodeFormat, CodeObject, Compression, KernelInfo,
    VariableInfo,
};
pub use grid::{Extent, Grid};
pub use hostcall::{HostCalls, HostFunction};
pub use kernel::{Kernel, Occupancy, OccupancyLimit};
pub use module::{Externals, Module, Variable};
pub use printf::StandardStream;
#[doc(hidden)]
pub use printf::{Formats, Messages, Printed};
pub use queue::{
    Batch, HardwareQueue, LaunchOptions, Priority, Queue, QueueOptions, RawQueue, SharedQueue,
    SharedRawQueue, Stream, Streams,
};
#[doc(hidden)]
pub use queue::{Draft, NotQuick};
pub use recording::Recording;
pub use submit::Submit;
