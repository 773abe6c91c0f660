//! Making streams.

use std::ffi::c_char;
use std::sync::atomic::AtomicUsize;

use hsa::{Gpu, Priority, Queue, QueueOptions, SharedStream};

use crate::boundary::{
    self, Extensible, Failure, Outcome, answer, check_flags, create, destroy, guard, present,
    required,
};
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;

/// Runs launches, copies, fills and callbacks on one GPU, in order.
///
/// Any number of threads may use it. Their calls take turns, so a call that waits for room in a
/// full queue blocks the others. A wait for the stream's work blocks no other thread.
pub struct hsadrv_stream_t {
    pub(crate) queue: SharedStream,
    pub(crate) gpu: Gpu,
    /// The batches that have begun and not ended. It changes only under the lock of `queue`.
    pub(crate) batches: AtomicUsize,
}

impl Drop for hsadrv_stream_t {
    fn drop(&mut self) {
        // A child of `fork` may find the lock taken for good.
        if *self.batches.get_mut() > 0
            && let Some(mut queue) = self.queue.try_lock()
        {
            drop(queue.batch());
        }
    }
}

/// Evaluates `$body` with `$target` as the `&mut impl Submit` of the stream, or of its batch.
macro_rules! on_stream {
    ($stream:ident, |$target:ident| $body:expr) => {{
        let mut queue = $stream.queue.lock();
        if $stream.batches.load(std::sync::atomic::Ordering::Relaxed) == 0 {
            let $target = &mut *queue;
            $body
        } else {
            // Its drop would ring the doorbell, which is left to the end of the batch.
            let $target = &mut *std::mem::ManuallyDrop::new(queue.batch());
            $body
        }
    }};
}
pub(crate) use on_stream;

/// Flag: the stream has a hardware queue to itself. Other streams share four queues on each GPU.
/// Streams on the same queue take turns, and a fault loses the unfinished work of them all.
pub const HSADRV_STREAM_OWN_QUEUE: u32 = 1;
/// Flag: dataflow order, for the stream and its captures. A launch, copy or fill may run
/// concurrently with those just before it, unless one writes a range of a buffer that the other
/// uses. A launch stays in order if it has a non-null HSADRV_ARGUMENT_ADDRESS, `parameters`, a
/// variable or host calls, or if it has `packed` and no buffer in `declared`. Every other launch
/// must touch only the buffers in its `arguments` and `declared`.
pub const HSADRV_STREAM_DATAFLOW: u32 = 2;

/// The default priority.
pub const HSADRV_PRIORITY_NORMAL: u32 = 0;
/// The stream's queue is served after the GPU's other queues.
pub const HSADRV_PRIORITY_LOW: u32 = 1;
/// The stream's queue is served before the GPU's other queues, and can starve them.
pub const HSADRV_PRIORITY_HIGH: u32 = 2;

/// Number: the address of the stream's `hsa_queue_t`, to which nothing else may write packets. A
/// stream without HSADRV_STREAM_OWN_QUEUE may change queues when it is idle.
pub const HSADRV_STREAM_RAW: u32 = 800;
/// Number: 1 during a capture, and otherwise 0.
pub const HSADRV_STREAM_IS_CAPTURING: u32 = 801;
/// Number: how many steps the current capture has, which is also the index of the next step.
pub const HSADRV_STREAM_CAPTURED_STEPS: u32 = 802;

/// How to make a stream. The fields after `flags` need HSADRV_STREAM_OWN_QUEUE.
#[repr(C)]
pub struct hsadrv_stream_options_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// Any of HSADRV_STREAM_OWN_QUEUE and HSADRV_STREAM_DATAFLOW.
    pub flags: u32,
    /// How many packets the hardware queue holds: a power of two from 64 to 131,072, or 0 for
    /// 4,096.
    pub slots: u32,
    /// One of HSADRV_PRIORITY_*.
    pub priority: u32,
    /// A bit for each compute unit that its kernels may use.
    pub compute_unit_mask: *const u32,
    /// The length of `compute_unit_mask` in 32-bit words, or 0 to use every compute unit.
    pub compute_unit_words: usize,
}

// SAFETY: it starts with its size, and is integers and pointers with no padding.
unsafe impl Extensible for hsadrv_stream_options_t {
    const FIRST_SIZE: usize = 32;
}

impl hsadrv_stream_options_t {
    fn queue(&self, gpu: &Gpu, mask: &[u32]) -> Outcome<Queue> {
        check_flags(self.flags, HSADRV_STREAM_OWN_QUEUE | HSADRV_STREAM_DATAFLOW)?;
        if self.flags & HSADRV_STREAM_OWN_QUEUE == 0 {
            if self.slots != 0 || self.priority != 0 || !mask.is_empty() {
                return Err(Failure::invalid("those options need HSADRV_STREAM_OWN_QUEUE"));
            }
            return Ok(gpu.stream()?);
        }
        let mut options = match self.priority {
            HSADRV_PRIORITY_NORMAL => QueueOptions::new(),
            HSADRV_PRIORITY_LOW => QueueOptions::new().priority(Priority::Low),
            HSADRV_PRIORITY_HIGH => QueueOptions::new().priority(Priority::High),
            other => return Err(Failure::unknown("a priority", other)),
        };
        if self.slots != 0 {
            options = options.slots(self.slots);
        }
        if !mask.is_empty() {
            options = options.compute_unit_mask(mask);
        }
        Ok(gpu.queue_with(&options)?)
    }
}

/// Creates a stream on the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_create(
    gpu: Option<&hsadrv_gpu_t>,
    options: *const hsadrv_stream_options_t,
    stream: Option<&mut *mut hsadrv_stream_t>,
) -> hsadrv_status_t {
    create(stream, || {
        required!(gpu);
        // SAFETY: the caller passes null or a struct of its stated size.
        let options = unsafe { boundary::options(options) }?;
        let (mask, words) = (options.compute_unit_mask, options.compute_unit_words);
        // SAFETY: the caller has that many words.
        let mask = unsafe { boundary::slice(mask, words, "compute_unit_mask") }?;
        let mut queue = options.queue(&gpu.0, mask)?;
        if options.flags & HSADRV_STREAM_DATAFLOW != 0 {
            // SAFETY: the flag is the caller's promise.
            unsafe { queue.set_dataflow(true) };
        }
        let queue = SharedStream::new(queue);
        Ok(hsadrv_stream_t { queue, gpu: gpu.0.clone(), batches: AtomicUsize::new(0) })
    })
}

/// Gives up the handle, and does not wait. Its work still runs.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_stream_destroy(stream: Option<Box<hsadrv_stream_t>>) {
    destroy(stream)
}

/// Gets a number, by one of HSADRV_STREAM_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_stream_get(
    stream: Option<&hsadrv_stream_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(stream);
        let mut queue = stream.queue.lock();
        match key {
            HSADRV_STREAM_RAW => Ok(queue.raw().expose_provenance() as u64),
            HSADRV_STREAM_IS_CAPTURING => Ok(queue.capture().is_some().into()),
            HSADRV_STREAM_CAPTURED_STEPS => {
                Ok(present(queue.capture(), "the stream", "capture")?.len() as u64)
            }
            _ => Err(Failure::unknown("a stream's number", key)),
        }
    })
}

/// Names the stream and its hardware queue, for error messages and traces.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_set_label(
    stream: Option<&hsadrv_stream_t>,
    label: *const c_char,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream);
        // SAFETY: the caller passes null or a string.
        stream.queue.lock().set_label(unsafe { boundary::text(label, "label") }?);
        Ok(())
    })
}
