//! Running code: code objects, kernels, queues, recordings and host calls.

mod arguments;
mod blocking_call;
mod code_object;
mod copy;
mod grid;
mod hostcall;
mod kernel;
mod module;
mod printf;
mod queue;
mod recording;
mod service_thread;
mod submit;

pub use arguments::{
    Address, Argument, ArgumentForm, ArgumentList, ArgumentPointers, Arguments, BufferList,
    Buffers, GroupMemory, RawArguments, Using, Value, ValueBytes,
};
pub use code_object::{
    ArgumentInfo, Bundle, BundleEntry, CodeFile, CodeFormat, CodeObject, CodeObjectError,
    Compression, KernelInfo, VariableInfo,
};
pub(crate) use copy::forget_blits;
pub use grid::{Extent, Grid};
pub use hostcall::{HostCallError, HostCalls, HostFunction};
pub use kernel::{
    ArgumentKind, ArgumentLabel, ArgumentWriter, Kernel, LaunchError, Occupancy, OccupancyLimit,
};
pub(crate) use module::Teardown;
pub use module::{Externals, Module, Variable};
pub(crate) use printf::Printed;
pub use printf::{ConversionError, PrintfError, StandardStream};
#[cfg(fuzzing)]
pub use printf::{Formats, Messages};
pub use queue::{
    Batch, HardwareQueue, LaunchOptions, MaskError, Priority, Queue, QueueOptions, RawQueue,
    SharedQueue, SharedRawQueue, SharedStream, Stream, Streams,
};
pub(crate) use queue::{StreamQueues, empty_queue_pools};
pub use recording::{AqlReason, Recording, ReplayForm};
pub use submit::Submit;
