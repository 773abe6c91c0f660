//! Signals: 64-bit atomics that the host and the GPUs can wait on.

mod many;
mod notifier;
mod wait;

use std::ptr;
use std::sync::Arc;

use hsa_sys::*;

pub(crate) use self::notifier::Need;
use self::notifier::Notifier;
use crate::Result;
use crate::hsa::{Instance, call, format_as, process};

/// The memory ordering of an operation on a [`Signal`], at system scope.
///
/// A load or a store that cannot have the ordering asked for, such as a `Release` load, uses the
/// strongest ordering that it can have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Orders nothing else.
    Relaxed,
    /// Later accesses stay after it.
    Acquire,
    /// Earlier accesses stay before it.
    Release,
    /// Both `Acquire` and `Release`.
    AcqRel,
}

/// What to wait for a [`Signal`]'s value to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// Equal to this.
    Equal(i64),
    /// Anything but this.
    NotEqual(i64),
    /// Less than this. Wait for completion with `Less(1)`: a failure leaves a negative value.
    Less(i64),
    /// This or more.
    AtLeast(i64),
}

impl Condition {
    fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(other) => value == other,
            Self::NotEqual(other) => value != other,
            Self::Less(other) => value < other,
            Self::AtLeast(other) => value >= other,
        }
    }

    fn raw(self) -> (hsa_signal_condition_t, i64) {
        match self {
            Self::Equal(other) => (HSA_SIGNAL_CONDITION_EQ, other),
            Self::NotEqual(other) => (HSA_SIGNAL_CONDITION_NE, other),
            Self::Less(other) => (HSA_SIGNAL_CONDITION_LT, other),
            Self::AtLeast(other) => (HSA_SIGNAL_CONDITION_GTE, other),
        }
    }
}

/// A 64-bit atomic that the host and the GPUs can change and wait on.
///
/// In a child of `fork`, signals do not work: a wait fails, a change does nothing, and a load gives
/// 0.
#[doc(alias = "hsa_signal_t")]
pub struct Signal {
    instance: Instance,
    raw: hsa_signal_t,
    owned: bool,
    wakes: Wakes,
}

/// What wakes the threads that wait for a signal.
enum Wakes {
    /// The signal has no interrupt event, so ROCr would spin. Waiters poll.
    Nobody,
    /// Only ROCr's own wait. Ending a waiter thread takes a store, which a borrowed signal forbids.
    Rocr,
    /// An interrupt, which wakes ROCr's wait or the notifier's waiter thread.
    Interrupt(Arc<Notifier>),
    /// The host, which alone changes the signal and then notifies.
    Host(Arc<Notifier>),
}

/// Whether a GPU that changes `signal` raises an interrupt.
///
/// # Safety
///
/// `signal` is live, and not a doorbell.
unsafe fn has_event(signal: hsa_signal_t) -> bool {
    // A handle is the address of an `amd_signal_t`, whose layout the GPU's firmware shares.
    const EVENT_MAILBOX: usize = 16;
    // SAFETY: the caller's promise. The field never changes.
    unsafe { *ptr::with_exposed_provenance::<u64>(signal.handle as usize + EVENT_MAILBOX) != 0 }
}

/// Calls the one of ROCr's variants that has the ordering.
macro_rules! ordered {
    ($signal:ident, $order:ident, $arguments:tt, $($orders:pat => $function:ident),*) => {
        match $order {
            _ if process::is_forked() => Default::default(),
            $($orders => ordered!(@call $signal, $function, $arguments),)*
        }
    };
    (@call $signal:ident, $function:ident, ($($argument:ident),*)) => {
        // SAFETY: the signal lives as long as `self`, and these calls are atomic.
        unsafe { $signal.instance.api().$function($signal.raw $(, $argument)*) }
    };
}

macro_rules! read_modify_write {
    ($(
        $(#[$meta:meta])*
        fn $name:ident($($argument:ident),*) $(-> $ret:ty)?:
            $relaxed:ident, $acquire:ident, $release:ident, $both:ident;
    )*) => {$(
        $(#[$meta])*
        #[inline]
        pub fn $name(&self, $($argument: i64,)* order: Order) $(-> $ret)? {
            ordered!(self, order, ($($argument),*),
                Order::Relaxed => $relaxed,
                Order::Acquire => $acquire,
                Order::Release => $release,
                Order::AcqRel => $both)
        }
    )*};
}

impl Signal {
    /// A signal that wakes sleeping waiters by interrupt.
    ///
    /// A process has 4,096 interrupt events. Signals made beyond them work, but their waits poll.
    pub fn new(instance: &Instance, value: i64) -> Result<Self> {
        Self::create(instance, value, false)
    }

    /// A signal that uses no interrupt event, for waits by GPUs. Host waits on it poll.
    pub fn gpu_only(instance: &Instance, value: i64) -> Result<Self> {
        Self::create(instance, value, true)
    }

    /// A signal that only the host changes, by [`announce`](Self::announce). It uses no interrupt
    /// event, yet host waits on it sleep.
    pub(crate) fn for_host(instance: &Instance, value: i64) -> Result<Self> {
        let mut signal = Self::gpu_only(instance, value)?;
        signal.wakes = Wakes::Host(Arc::default());
        Ok(signal)
    }

    fn create(instance: &Instance, value: i64, gpu_only: bool) -> Result<Self> {
        let attributes = if gpu_only { HSA_AMD_SIGNAL_AMD_GPU_ONLY.0.into() } else { 0 };
        let mut raw = hsa_signal_t::default();
        // SAFETY: the runtime is open, and an empty list of consumers is null.
        unsafe {
            call!(instance, hsa_amd_signal_create(value, 0, ptr::null(), attributes, &mut raw))?
        };
        // SAFETY: we have just made it.
        let has_event = unsafe { has_event(raw) };
        let wakes = if has_event { Wakes::Interrupt(Arc::default()) } else { Wakes::Nobody };
        Ok(Self { instance: instance.clone(), raw, owned: true, wakes })
    }

    /// Wraps a signal that someone else owns and destroys.
    ///
    /// # Safety
    ///
    /// `raw` is a signal, not a doorbell, and lives for as long as the result is used. A queue or a
    /// [`Completion`](crate::Completion::of_signal) may keep the wrapper after its last use: each
    /// call that takes a signal says when that use ends. The signal's owner allows whatever is done
    /// to it.
    pub unsafe fn borrow_raw(instance: &Instance, raw: hsa_signal_t) -> Self {
        // SAFETY: the caller's promise.
        let wakes = if unsafe { has_event(raw) } { Wakes::Rocr } else { Wakes::Nobody };
        Self { instance: instance.clone(), raw, owned: false, wakes }
    }

    /// The raw handle, which is valid while `self` lives.
    #[inline]
    pub fn raw(&self) -> hsa_signal_t {
        self.raw
    }

    /// When the last packet that completed the signal ended, on its GPU's clock. 0 if none has.
    pub(crate) fn end_tick(&self) -> u64 {
        const END_STAMP: usize = 40;
        let end = ptr::with_exposed_provenance::<u64>(self.raw.handle as usize + END_STAMP);
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, whose layout is ABI.
        unsafe { end.read_volatile() }
    }

    /// The driver's id of its interrupt event, if it has one.
    fn event_id(&self) -> Option<u32> {
        const EVENT_ID: usize = 24;
        let id = ptr::with_exposed_provenance::<u32>(self.raw.handle as usize + EVENT_ID);
        // SAFETY: as in `end_tick`. The field never changes.
        matches!(self.wakes, Wakes::Interrupt(_)).then(|| unsafe { id.read() })
    }

    /// The runtime that the signal belongs to.
    pub fn instance(&self) -> &Instance {
        &self.instance
    }

    /// Reads the value.
    #[inline]
    pub fn load(&self, order: Order) -> i64 {
        ordered!(self, order, (),
            Order::Relaxed => hsa_signal_load_relaxed,
            _ => hsa_signal_load_scacquire)
    }

    /// Sets the value and wakes the waiters.
    #[inline]
    pub fn store(&self, value: i64, order: Order) {
        ordered!(self, order, (value),
            Order::Relaxed => hsa_signal_store_relaxed,
            _ => hsa_signal_store_screlease)
    }

    /// Sets the value without promising to wake anyone.
    #[inline]
    pub fn store_silently(&self, value: i64, order: Order) {
        ordered!(self, order, (value),
            Order::Relaxed => hsa_signal_silent_store_relaxed,
            _ => hsa_signal_silent_store_screlease)
    }

    read_modify_write! {
        /// Sets the value and returns the one before.
        fn swap(value) -> i64:
            hsa_signal_exchange_relaxed, hsa_signal_exchange_scacquire,
            hsa_signal_exchange_screlease, hsa_signal_exchange_scacq_screl;
        /// Sets the value if it is `expected`. Either way, returns the one before.
        fn compare_and_swap(expected, value) -> i64:
            hsa_signal_cas_relaxed, hsa_signal_cas_scacquire,
            hsa_signal_cas_screlease, hsa_signal_cas_scacq_screl;
        /// Adds to the value.
        fn add(value):
            hsa_signal_add_relaxed, hsa_signal_add_scacquire,
            hsa_signal_add_screlease, hsa_signal_add_scacq_screl;
        /// Subtracts from the value.
        fn subtract(value):
            hsa_signal_subtract_relaxed, hsa_signal_subtract_scacquire,
            hsa_signal_subtract_screlease, hsa_signal_subtract_scacq_screl;
        /// Clears the bits that are not in `mask`.
        fn and(mask):
            hsa_signal_and_relaxed, hsa_signal_and_scacquire,
            hsa_signal_and_screlease, hsa_signal_and_scacq_screl;
        /// Sets the bits in `mask`.
        fn or(mask):
            hsa_signal_or_relaxed, hsa_signal_or_scacquire,
            hsa_signal_or_screlease, hsa_signal_or_scacq_screl;
        /// Flips the bits in `mask`.
        fn xor(mask):
            hsa_signal_xor_relaxed, hsa_signal_xor_scacquire,
            hsa_signal_xor_screlease, hsa_signal_xor_scacq_screl;
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        self.notifier().inspect(|notifier| notifier.stop_waiter(self));
        if self.owned {
            // SAFETY: we made it, and whoever put it in a packet promised to keep it until done.
            unsafe { self.instance.api().hsa_signal_destroy(self.raw) };
        }
    }
}

format_as!(Debug for Signal, |signal| "Signal({:?})", signal.load(Order::Relaxed));
