//! One hardware queue's hostcall buffer for one protocol, and the thread that answers its calls.
//!
//! Queues cannot share a buffer. The driver may preempt one queue's wavefronts, which keep their
//! packets, while another queue's wavefronts fill the GPU.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{hint, ptr, slice};

use super::caller::ServiceContext;
use super::packets::{Packets, Phased, Reply, Request, Stacked};
use super::printer::Printer;
use crate::Result;
use crate::dispatch::HostCallError;
use crate::dispatch::code_object::Protocol;
use crate::dispatch::printf::Messages;
use crate::dispatch::service_thread::ServiceThread;
use crate::hsa::{Condition, Order, Signal, Wait, process};
use crate::pools::{Allocation, Grain, Pool};

const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// Phased code leaves the doorbell alone for 10 µs after each ring, so the server polls for longer.
const UNRUNG_TIME: Duration = Duration::from_micros(50);
/// The first sleep between polls for phased calls. ROCr would spin through a shorter one.
const SHORTEST_SLEEP: Duration = Duration::from_millis(2);
/// The first word of every signal that is not a hardware queue's doorbell.
const USER_SIGNAL: u32 = 1;

/// A queue's hostcall buffer and its thread. Drop it only when no kernel that has the buffer runs.
pub(super) struct Server {
    buffer: Arc<Buffer>,
    _thread: ServiceThread,
}

struct Buffer {
    memory: Allocation,
    /// The phased protocol's bitmap of claimed packets. It is coarse-grained, so that the GPU does
    /// the atomic `or` and `and` itself: PCIe has neither.
    claims: Option<Allocation>,
    doorbell: Signal,
    is_closed: AtomicBool,
}

impl Server {
    /// Starts a server for a queue that runs up to this many `wavefronts` at once.
    pub(super) fn start(
        context: ServiceContext,
        protocol: Protocol,
        wavefronts: usize,
    ) -> Result<Self> {
        let gpu = context.calls.agent();
        let allocate = |grain, bytes| Allocation::for_gpu(&Pool::on_host(gpu, grain)?, bytes, gpu);
        let (words, claims) = match protocol {
            Protocol::Stacked => (Stacked::words_for(wavefronts), None),
            Protocol::Phased => {
                let claims = allocate(Grain::Coarse, Phased::CLAIM_BYTES)?;
                // SAFETY: it is new host memory of this size.
                unsafe { claims.as_ptr().cast::<u8>().write_bytes(0, Phased::CLAIM_BYTES) };
                (Phased::words_for(wavefronts), Some(claims))
            }
        };
        let buffer = Arc::new(Buffer {
            memory: allocate(Grain::Fine, words * 8)?,
            claims,
            doorbell: Signal::new(gpu.instance(), 0)?,
            is_closed: AtomicBool::new(false),
        });
        buffer.packets().initialise();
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
    fn packets(&self) -> Box<dyn Packets + '_> {
        let (memory, doorbell) = (&self.memory, self.doorbell.raw().handle);
        // SAFETY: the memory is aligned, mapped for the CPU, and only ever used as atomics.
        let words = unsafe { slice::from_raw_parts(memory.as_ptr().cast(), memory.size() / 8) };
        match &self.claims {
            None => Box::new(Stacked::new(words, doorbell)),
            Some(claims) => Box::new(Phased::new(words, doorbell, claims.as_ptr().addr() as u64)),
        }
    }

    fn serve(&self, context: &ServiceContext) {
        let (packets, mut messages) = (self.packets(), Messages::default());
        let mut printer = Printer::new(context);
        // Once the buffer is damaged, nothing more can be concluded from it.
        let (mut calls, mut is_damaged) = (0, false);
        loop {
            // Read the doorbell before the calls, so that a call which this pass misses changes it.
            let rung = self.doorbell.load(Order::Acquire);
            if self.is_closed.load(Ordering::Relaxed) {
                return;
            }
            let ready = packets.take_ready().unwrap_or_else(|problem| {
                is_damaged = true;
                context.abort(problem);
                Vec::new()
            });
            calls += ready.len() as u64;
            for index in ready {
                let mut answer = |service, request| {
                    answer(context, (&mut messages, &mut printer), service, request)
                };
                let answered = packets.answer(index, &mut answer);
                printer.flush();
                if let Err(problem) = answered {
                    context.abort(problem);
                    if context.has_failed() {
                        return;
                    }
                    // The cooperative queue cannot be stopped, so its kernel must get to its end.
                    if packets.answer(index, &mut |_, _| Ok(Reply::default())).is_err() {
                        continue;
                    }
                }
                packets.resume(index);
            }
            // Both protocols ring at most once for each call, and after it.
            let is_foreign = || !is_damaged && (rung as u64 > calls || !self.is_intact(&*packets));
            if self.wait(&*packets, rung, &is_foreign) {
                is_damaged = true;
                context.abort(HostCallError::UnknownProtocol);
            }
        }
    }

    /// Waits for a ring or a call, or returns `true` once `is_foreign` does. A call can come with
    /// no ring: phased code skips some, and gfx12 has been seen to lose them.
    fn wait(&self, packets: &dyn Packets, rung: i64, is_foreign: &dyn Fn() -> bool) -> bool {
        let (start, is_phased) = (Instant::now(), self.claims.is_some());
        while is_phased && !packets.has_calls() && start.elapsed() < UNRUNG_TIME {
            hint::spin_loop();
        }
        let wait = Wait::sleeping().forever();
        let outcome = wait.run(&"a host call", |mut slice| {
            if is_foreign() {
                return Ok(Some(true));
            }
            if is_phased {
                slice.left = slice.left.min(SHORTEST_SLEEP + start.elapsed() / 8);
            }
            let has_work = packets.has_calls()
                || self.doorbell.wait_once(Condition::NotEqual(rung), wait, slice).is_some();
            Ok(has_work.then_some(false))
        });
        outcome.unwrap_or(false)
    }

    /// Whether the buffer and the doorbell show no trace of another protocol.
    fn is_intact(&self, packets: &dyn Packets) -> bool {
        let kind = ptr::with_exposed_provenance_mut(self.doorbell.raw().handle as usize);
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, which starts with its kind.
        let kind = unsafe { AtomicU32::from_ptr(kind) };
        packets.is_intact() && kind.load(Ordering::Relaxed) == USER_SIGNAL
    }
}

fn answer(
    context: &ServiceContext,
    (messages, printer): (&mut Messages, &mut Printer<'_>),
    service: u32,
    request: Request,
) -> Result<Reply, HostCallError> {
    let (shared, [first, second, ..]) = (&context.calls.0, request);
    match service {
        FUNCTION_CALL => shared.functions.call(request),
        PRINTF => {
            let (reply, message) = messages.receive(request);
            message.into_iter().for_each(|message| printer.print(message));
            Ok(reply)
        }
        DEVICE_MEMORY if first == 0 => {
            Ok([shared.heap.allocate(&shared.gpu, second).unwrap_or(0), 0])
        }
        DEVICE_MEMORY => shared.heap.free(first).map(|()| Reply::default()),
        service => Err(HostCallError::UnknownService { service }),
    }
}
