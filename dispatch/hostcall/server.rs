//! One hardware queue's hostcall buffer, and the thread that answers the calls in it.
//!
//! Queues cannot share a buffer. The driver may preempt one queue's wavefronts, which keep their
//! packets, while another queue's wavefronts fill the GPU.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::caller::ServiceContext;
use super::packets::{Packets, Reply, Request};
use crate::Result;
use crate::dispatch::HostCallError;
use crate::dispatch::printf::Messages;
use crate::dispatch::service_thread::ServiceThread;
use crate::hsa::{Condition, Order, Signal, Wait, process};
use crate::pools::{Allocation, Grain, Pool};

const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// A queue's hostcall buffer and its thread. Drop it only when no kernel that has the buffer runs.
pub(super) struct Server {
    buffer: Arc<Buffer>,
    _thread: ServiceThread,
}

struct Buffer {
    memory: Allocation,
    doorbell: Signal,
    is_closed: AtomicBool,
}

impl Server {
    /// Starts a server with a packet for each of the `wavefronts` that can run at once.
    pub(super) fn start(context: ServiceContext, wavefronts: usize) -> Result<Self> {
        let (gpu, bytes) = (context.calls.agent(), Packets::words_for(wavefronts.max(1)) * 8);
        let buffer = Arc::new(Buffer {
            memory: Allocation::for_gpu(&Pool::on_host(gpu, Grain::Fine)?, bytes, gpu)?,
            doorbell: Signal::new(gpu.instance(), 0)?,
            is_closed: AtomicBool::new(false),
        });
        buffer.packets().initialise(buffer.doorbell.raw().handle);
        let own = buffer.clone();
        let thread = ServiceThread::spawn("hsa-hostcall", move || {
            own.serve(&context);
            context.release(own);
        })?;
        Ok(Self { buffer, _thread: thread })
    }

    pub(super) fn address(&self) -> u64 {
        self.buffer.memory.as_ptr().expose_provenance() as u64
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        self.buffer.is_closed.store(true, Ordering::Relaxed);
        self.buffer.doorbell.add(1, Order::Release);
    }
}

impl Buffer {
    fn packets(&self) -> Packets<'_> {
        let memory = &self.memory;
        // SAFETY: the memory is aligned, mapped for the CPU, and only ever used as atomics.
        Packets::new(unsafe { slice::from_raw_parts(memory.as_ptr().cast(), memory.size() / 8) })
    }

    fn serve(&self, context: &ServiceContext) {
        let (packets, mut messages) = (self.packets(), Messages::default());
        loop {
            // Read the doorbell before the list, so that a call which this pass misses changes it.
            let rung = self.doorbell.load(Order::Acquire);
            if self.is_closed.load(Ordering::Relaxed) {
                return;
            }
            let ready = packets.take_ready().map_err(|problem| context.abort(problem));
            for index in ready.unwrap_or_default() {
                let answer = |service, request| answer(context, &mut messages, service, request);
                if let Err(problem) = packets.serve(index, answer) {
                    context.abort(problem);
                    if context.has_failed() {
                        return;
                    }
                    // The cooperative queue cannot be stopped, so its kernel must get to its end.
                    let _ = packets.serve(index, |_, _| Ok(Reply::default()));
                }
            }
            let _ = self.doorbell.wait(Condition::NotEqual(rung), Wait::sleeping().forever());
        }
    }
}

fn answer(
    context: &ServiceContext,
    messages: &mut Messages,
    service: u32,
    request: Request,
) -> Result<Reply, HostCallError> {
    let (shared, [first, second, ..]) = (&context.calls.0, request);
    match service {
        FUNCTION_CALL => shared.functions.call(request),
        PRINTF => {
            let (reply, message) = messages.receive(request);
            message.into_iter().for_each(|message| context.print(message));
            Ok(reply)
        }
        DEVICE_MEMORY if first == 0 => {
            Ok([shared.heap.allocate(&shared.gpu, second).unwrap_or(0), 0])
        }
        DEVICE_MEMORY => shared.heap.free(first).map(|()| Reply::default()),
        service => Err(HostCallError::UnknownService { service }),
    }
}
