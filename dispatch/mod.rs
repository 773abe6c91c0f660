//! Running code: code objects, kernels, queues, recordings and host calls.

mod arguments;
mod code_object;

mod grid;
mod hostcall;
mod kernel;
mod module;
mod printf;
mod queue;
mod recording;
mod submit;

pub use arguments::{
    Address, Argument, ArgumentForm, ArgumentList, Arguments, BufferList, Buffers, GroupMemory,
    RawArguments, Using, Value, ValueBytes,
};
pub use code_object::CodeObjectError;
pub use code_object::{
    ArgumentInfo, Bundle, BundleEntry, CodeFile, CodeFormat, CodeObject, Compression, KernelInfo,
    VariableInfo,
};
pub use grid::{Extent, Grid};
pub use hostcall::HostCallError;
pub use hostcall::{HostCalls, HostFunction};
pub use kernel::{ArgumentKind, ArgumentLabel, LaunchError};
pub use kernel::{ArgumentWriter, Kernel, Occupancy, OccupancyLimit};
pub use module::{Externals, Module, Variable};
pub(crate) use printf::Printed;
pub use printf::StandardStream;
pub use printf::{ConversionError, PrintfError};
#[cfg(fuzzing)]
pub use printf::{Formats, Messages};
pub use queue::MaskError;
pub use queue::{
    Batch, HardwareQueue, LaunchOptions, Priority, Queue, QueueOptions, RawQueue, SharedQueue,
    SharedRawQueue, Stream, Streams,
};
pub use recording::Recording;
pub use submit::Submit;
