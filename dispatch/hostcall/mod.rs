//! What the host does for running kernels: `printf`, `assert`, `malloc` and the caller's functions.
//!
//! Each GPU has one [`HostCalls`], with its [`output`], [`heap`] and [`functions`]. Each
//! hardware queue has its own [`services`], which its launches start as they need them. A
//! [`server`] answers calls while a kernel runs, and a [`reader`] empties the `printf` buffer after
//! one has ended. What a kernel [`needs`] comes from its metadata.

mod caller;
mod error;
mod functions;
mod heap;
mod needs;
mod output;
mod packets;
mod printer;
mod progress;
mod reader;
mod records;
mod server;
mod services;

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use self::caller::Caller;
pub use self::error::HostCallError;
use self::functions::Functions;
pub use self::functions::HostFunction;
use self::heap::Heap;
pub(crate) use self::needs::{ModuleServices, Needs};
use self::output::{Errors, Output};
pub(crate) use self::reader::Epilogue;
pub(crate) use self::services::{Provided, Services};
use crate::agents::{Agent, PerAgent};
use crate::dispatch::StandardStream;
use crate::hsa::format_as;
use crate::{Error, Result};

static ALL: PerAgent<Shared> = PerAgent::new();

/// The host's services for one GPU's kernels. It is cheap to clone.
///
/// Kernels that print, assert or allocate need no setup. Use this type to choose where their output
/// goes, to limit their heap, to give them host functions to call, and to read errors.
///
/// A process has one set of services for each GPU. It lasts while any handle to it lives, or any
/// module or queue that uses it. Then the heap is freed, and the settings are forgotten.
///
/// The [sink](Self::set_sink) and the [functions](Self::register) run on a library thread that
/// serves the kernel's queue, while the kernel waits. So they must not wait for work on the GPU.
/// That includes copies, which can be queued behind a copy that waits for the kernel.
#[derive(Clone)]
pub struct HostCalls(Arc<Shared>);

struct Shared {
    gpu: Agent,
    output: Output,
    errors: Errors,
    functions: Functions,
    heap: Heap,
    printf_buffer_size: AtomicUsize,
}

impl HostCalls {
    /// The default size of a `printf` buffer, which is the same as HIP's.
    pub const DEFAULT_PRINTF_BUFFER_SIZE: usize = 4 << 20;
    /// The sizes that a `printf` buffer can have.
    const PRINTF_BUFFER_SIZES: RangeInclusive<usize> = 64..=1 << 30;

    /// The host calls of `gpu`. This allocates no GPU memory, and starts no thread.
    pub fn of(gpu: &Agent) -> Result<Self> {
        gpu.require_gpu()?;
        let new = || Shared {
            gpu: gpu.clone(),
            output: Output::default(),
            errors: Errors::default(),
            functions: Functions::default(),
            heap: Heap::default(),
            printf_buffer_size: Self::DEFAULT_PRINTF_BUFFER_SIZE.into(),
        };
        ALL.get_or_make(gpu, || Ok(new())).map(Self)
    }

    /// The GPU.
    pub fn agent(&self) -> &Agent {
        &self.0.gpu
    }

    /// Sends later output to `sink`, in place of the process's standard output and error.
    ///
    /// Each call has the whole text of one work-item's `printf`, which need not be UTF-8. A
    /// launch finishes only after the sink has had all its output. If the sink fails or panics,
    /// the kernel goes on, and [`take_errors`](Self::take_errors) says so.
    ///
    /// A sink that holds a `HostCalls` or a `Gpu` forms a cycle, which lives until the sink is
    /// replaced. A replaced sink is dropped in the call that replaces it, unless it is running. The
    /// last sink is dropped on a library thread, for which the process's exit waits up to a second.
    pub fn set_sink(
        &self,
        sink: impl FnMut(StandardStream, &[u8]) -> io::Result<()> + Send + 'static,
    ) {
        self.0.output.set_sink(Some(Box::new(sink)));
    }

    /// Sends later output to the process's standard output and error again.
    pub fn reset_sink(&self) {
        self.0.output.set_sink(None);
    }

    /// The bytes that one launch can fill, if its kernel was built to print into a buffer.
    pub fn printf_buffer_size(&self) -> usize {
        self.0.printf_buffer_size.load(Ordering::Relaxed)
    }

    /// Sets the size of the `printf` buffer for later launches, from 64 bytes to 1 GiB. Each
    /// hardware queue that runs such a kernel has its own buffer, in pinned host memory.
    #[doc(alias = "hipLimitPrintfFifoSize")]
    pub fn set_printf_buffer_size(&self, bytes: usize) -> Result<()> {
        if !Self::PRINTF_BUFFER_SIZES.contains(&bytes) {
            let (min, max) = Self::PRINTF_BUFFER_SIZES.into_inner();
            return Err(Error::PrintfBufferSize { bytes, min, max });
        }
        self.0.printf_buffer_size.store(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// The most bytes that the heap may take. By default only the GPU's memory limits it.
    pub fn heap_limit(&self) -> Option<usize> {
        self.0.heap.limit()
    }

    /// Sets the heap's limit in bytes, past which a kernel's `malloc` returns null. `None` removes
    /// the limit. Blocks that are already allocated stay valid.
    ///
    /// Blocks of up to 3 KiB come from slabs of 2 MiB, each for one of 16 sizes. The limit counts
    /// those slabs, and larger blocks in whole pages.
    #[doc(alias = "hipLimitMallocHeapSize")]
    pub fn set_heap_limit(&self, bytes: impl Into<Option<usize>>) {
        self.0.heap.set_limit(bytes.into());
    }

    /// The bytes that count against the heap's limit now.
    pub fn heap_size(&self) -> usize {
        self.0.heap.size()
    }

    /// Lets kernels call `function`, by its [token](HostFunction::token). It is called once for
    /// each calling work-item, with that work-item's seven arguments, and returns two words to it.
    ///
    /// Kernels on different queues can call it at once. A panic fails the calling kernel's queue.
    pub fn register(
        &self,
        function: impl Fn([u64; 7]) -> [u64; 2] + Send + Sync + 'static,
    ) -> HostFunction {
        HostFunction::new(self, Arc::new(function))
    }

    /// Takes the errors so far, oldest first. Each is an [`Error::HostCall`].
    ///
    /// Errors that stop a kernel also fail the waits for it. Errors that only lose output are
    /// reported nowhere else. The first 64 are kept, and the rest are counted.
    pub fn take_errors(&self) -> Vec<Error> {
        self.0.errors.take(self.agent())
    }
}

format_as!(Debug for HostCalls, |calls| "HostCalls({})", calls.agent());
