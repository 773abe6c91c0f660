//! What every cell starts from: work that is doomed, and held back until a waiter has blocked.

use std::fmt::Debug;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use hsa::{Address, Buffer, Error, Gpu, Placement, Queue, Result, Submit, Wait};

use crate::delays;
use crate::harness::skip;
use crate::rig::{FOR_AN_ENGINE, Gate, LONG, Rig, one, runtime};
use crate::troubles::{CUE, Culprit, Trouble};
use crate::waiting::Waiting;

/// The deadline where nothing else will end a wait.
pub const BRIEF: Duration = Duration::from_millis(5);
/// What the doomed work would have stored.
pub const NEVER: u32 = 1;
/// What buffers hold before it.
pub const BEFORE: u32 = 7;

pub struct Scene {
    pub trouble: &'static Trouble,
    pub rig: Rig,
    /// On the second GPU.
    pub other: Rig,
    /// In device memory. The doomed work writes it.
    pub out: Buffer<u32>,
    pub is_out_doomed: bool,
    /// In device memory. The doomed work leaves it alone.
    pub earlier: Buffer<u32>,
    /// Kernels that must never run store here, past all tracking.
    pub flag: Buffer<u32>,
    /// The ends of the copy that faults.
    pub copied: [Buffer<u32>; 2],
}

impl Scene {
    pub fn new(trouble: &'static Trouble) -> Self {
        let deadline = trouble.kind().is_none().then_some(BRIEF);
        let rig = |gpu: Gpu| {
            let mut rig = Rig::on(deadline.into_iter().fold(gpu, Gpu::with_timeout), LONG);
            rig.queue.set_timeout(deadline);
            rig
        };
        let gpus = runtime().gpus().unwrap().first_chunk().cloned();
        let [rig, other] = gpus.unwrap_or_else(|| skip("it needs two GPUs")).map(rig);
        let [out, earlier] = [(); 2].map(|()| buffer(&rig.gpu, Placement::device(), 1));
        let copied =
            [Placement::host(), Placement::device()].map(|it| buffer(&rig.gpu, it, FOR_AN_ENGINE));
        Self {
            trouble,
            flag: rig.host_zeros(1),
            rig,
            other,
            out,
            is_out_doomed: false,
            earlier,
            copied,
        }
    }

    /// With no deadline, unless nothing will be reported.
    pub fn wait(&self) -> Wait {
        self.trouble.kind().map_or(BRIEF.into(), |_| Wait::sleeping())
    }

    /// One more queue on the first GPU.
    pub fn queue(&self) -> Queue {
        self.rig.gpu.queue().unwrap()
    }

    /// Gives the rig's queue the doomed work.
    pub fn doom(&mut self) -> Gate {
        let gate = self.rig.hold();
        self.is_out_doomed = true;
        let Self { trouble, rig: Rig { module, queue, .. }, out, copied, .. } = self;
        submit_doomed(trouble.culprit, module, queue, out, copied);
        gate
    }

    /// Has `queue` raise the flag, which it must never get to.
    pub fn forbid(&self, rig: &Rig, queue: &mut Queue) -> Result<()> {
        let arguments = (Address::from(self.flag.as_ptr()), 0u32, NEVER);
        // SAFETY: it stores one word, which the host reads as an atomic.
        unsafe { queue.launch(&rig.kernel("store"), one(), arguments) }
    }

    /// Opens the gate once `waiter` has blocked, which must then fail for the trouble's reason.
    #[track_caller]
    pub fn assert_fails<T: Debug>(
        &mut self,
        gate: Gate,
        waiter: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Error {
        let error = self.strike(gate, waiter).expect_err("it should have failed");
        self.trouble.assert_is_cause_of(&error);
        if let Error::Timeout { in_flight, .. } = &error {
            assert!(in_flight.iter().any(|it| it.kernel == "gated_store"), "no culprit: {error}");
        }
        error
    }

    /// Like [`assert_fails`](Self::assert_fails), for a `waiter` that needs no result of the doomed
    /// work. An error of one queue lets it go on, and this then returns its value.
    #[track_caller]
    pub fn assert_needs_only_end<T: Debug>(
        &mut self,
        gate: Gate,
        waiter: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        if self.trouble.is_queue_error() {
            return Some(self.strike(gate, waiter).unwrap());
        }
        self.assert_fails(gate, waiter);
        None
    }

    /// Opens the gate once `waiter` has blocked, and returns how that ends.
    pub fn strike<T>(&mut self, gate: Gate, waiter: impl FnOnce(&mut Self) -> T) -> T {
        if self.trouble.kind().is_none() {
            // Its deadline may pass at any time, so it is not known to block.
            if self.trouble.culprit == Culprit::Gate {
                mem::forget(gate)
            } else {
                gate.open()
            }
            return waiter(self);
        }
        let (has_returned, waiting) = (AtomicBool::new(false), Waiting::this_thread());
        thread::scope(|scope| {
            let opener = scope.spawn(|| {
                waiting.until_blocked();
                assert!(!has_returned.load(Ordering::Acquire), "it did not wait");
                let opened = Instant::now();
                gate.open();
                opened
            });
            let outcome = waiter(self);
            let returned = Instant::now();
            has_returned.store(true, Ordering::Release);
            delays::report(returned - opener.join().unwrap());
            outcome
        })
    }
}

/// `len` words of [`BEFORE`], however short the GPU's timeout is.
pub fn buffer(gpu: &Gpu, placement: Placement, len: usize) -> Buffer<u32> {
    // SAFETY: it is filled before anything reads it.
    let mut buffer = unsafe { gpu.memory(placement).unwrap().uninit(len).unwrap().assume_init() };
    buffer.fill_async(BEFORE).unwrap().wait(LONG).unwrap();
    buffer
}

/// The culprit, and then a store of [`NEVER`] in `out`.
pub fn submit_doomed(
    culprit: Culprit,
    module: &hsa::Module,
    queue: &mut impl Submit,
    out: &mut Buffer<u32>,
    [to, from]: &mut [Buffer<u32>; 2],
) {
    let [store, trap, cue] = ["store", "trap", CUE].map(|name| module.kernel(name).unwrap());
    // SAFETY: nothing is mapped where the wrong store goes. The other is to `out`.
    unsafe {
        match culprit {
            Culprit::StoreTo(address) => {
                queue.launch(&store, one(), (Address(address), 0u32, 0u32))
            }
            Culprit::Trap => queue.launch(&trap, one(), ()),
            Culprit::Cue(_) => queue.launch(&cue, one(), ()),
            Culprit::CueAndCopy(_) => {
                queue.launch(&cue, one(), ()).and_then(|()| queue.copy(to, from))
            }
            Culprit::Gate => Ok(()),
        }
        .unwrap();
        queue.launch(&store, one(), (out, 0u32, NEVER)).unwrap();
    }
}
