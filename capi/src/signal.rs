//! Signals, and waits for them.

use std::sync::Arc;

use hsa::sys::hsa_signal_t;
use hsa::{Condition, Order, Signal};

use crate::boundary::{
    self, Failure, Outcome, answer, check_flags, create, destroy, guard, required,
};
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;
use crate::wait::{hsadrv_wait_t, manner};

/// A 64-bit atomic that the host and GPUs can change and wait on. Any number of threads may use it.
/// Reads acquire and writes release, at system scope.
pub struct hsadrv_signal_t(pub(crate) Arc<Signal>);

/// Flag: for a signal that GPUs wait on. It uses none of the process's limited interrupt events, so
/// a wait on the host has to poll.
pub const HSADRV_SIGNAL_GPU_ONLY: u32 = 1;

/// Number: its `hsa_signal_t`'s handle.
pub const HSADRV_SIGNAL_RAW: u32 = 1000;

/// Until the signal equals the operand.
pub const HSADRV_UNTIL_EQUAL: u32 = 0;
/// Until the signal differs from the operand.
pub const HSADRV_UNTIL_NOT_EQUAL: u32 = 1;
/// Until the signal is less than the operand.
pub const HSADRV_UNTIL_LESS: u32 = 2;
/// Until the signal is greater than or equal to the operand.
pub const HSADRV_UNTIL_AT_LEAST: u32 = 3;

/// A condition on one signal, for hsadrv_signal_wait_all and _wait_any. Its layout is final.
#[repr(C)]
pub struct hsadrv_condition_t {
    /// The signal.
    pub signal: *const hsadrv_signal_t,
    /// One of HSADRV_UNTIL_*.
    pub until: u32,
    /// Reserved. Must be 0.
    pub flags: u32,
    /// The value to compare the signal with.
    pub operand: i64,
}

fn condition(until: u32, operand: i64) -> Outcome<Condition> {
    match until {
        HSADRV_UNTIL_EQUAL => Ok(Condition::Equal(operand)),
        HSADRV_UNTIL_NOT_EQUAL => Ok(Condition::NotEqual(operand)),
        HSADRV_UNTIL_LESS => Ok(Condition::Less(operand)),
        HSADRV_UNTIL_AT_LEAST => Ok(Condition::AtLeast(operand)),
        _ => Err(Failure::unknown("a condition", until)),
    }
}

/// # Safety
///
/// There are `count` conditions, whose signals are null or last for `'a`.
unsafe fn list<'a>(
    conditions: *const hsadrv_condition_t,
    count: usize,
) -> Outcome<Vec<(&'a Signal, Condition)>> {
    let read = |entry: &hsadrv_condition_t| {
        check_flags(entry.flags, 0)?;
        // SAFETY: the caller's promise.
        let signal = unsafe { entry.signal.as_ref() };
        required!(signal);
        Ok((&*signal.0, condition(entry.until, entry.operand)?))
    };
    // SAFETY: the caller's promise.
    let entries = unsafe { boundary::slice(conditions, count, "conditions") }?.iter().enumerate();
    entries.map(|(index, it)| read(it).map_err(|e: Failure| e.at("conditions", index))).collect()
}

/// Creates a signal that starts at `value`. `flags` is HSADRV_SIGNAL_GPU_ONLY, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_create(
    runtime: Option<&hsadrv_runtime_t>,
    value: i64,
    flags: u32,
    signal: Option<&mut *mut hsadrv_signal_t>,
) -> hsadrv_status_t {
    create(signal, || {
        required!(runtime);
        check_flags(flags, HSADRV_SIGNAL_GPU_ONLY)?;
        let make = if flags & HSADRV_SIGNAL_GPU_ONLY == 0 { Signal::new } else { Signal::gpu_only };
        Ok(hsadrv_signal_t(make(&runtime.0, value)?.into()))
    })
}

/// Wraps `raw`, the handle of another owner's `hsa_signal_t`, which must not be a queue's doorbell.
/// This library never destroys that signal. It must outlive the new handle, and all work that waits
/// for it or lowers it. hsadrv_completion_of_signal and hsadrv_buffer_lend say how long they read
/// it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_signal_borrow(
    runtime: Option<&hsadrv_runtime_t>,
    raw: u64,
    signal: Option<&mut *mut hsadrv_signal_t>,
) -> hsadrv_status_t {
    create(signal, || {
        let raw = (raw != 0).then_some(hsa_signal_t { handle: raw });
        required!(runtime, raw);
        // SAFETY: the caller's promise.
        Ok(hsadrv_signal_t(unsafe { Signal::borrow_raw(&runtime.0, raw) }.into()))
    })
}

/// Gives up the handle. Work submitted through this library keeps the signal alive, but other users
/// of its HSADRV_SIGNAL_RAW do not.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_destroy(signal: Option<Box<hsadrv_signal_t>>) {
    destroy(signal)
}

/// Gets a number, by one of HSADRV_SIGNAL_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_get(
    signal: Option<&hsadrv_signal_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(signal);
        match key {
            HSADRV_SIGNAL_RAW => Ok(signal.0.raw().handle),
            _ => Err(Failure::unknown("a signal's number", key)),
        }
    })
}

/// Reads the value.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_load(
    signal: Option<&hsadrv_signal_t>,
    value: Option<&mut i64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(signal);
        Ok(signal.0.load(Order::Acquire))
    })
}

/// Sets the value, and wakes the waiters.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_store(
    signal: Option<&hsadrv_signal_t>,
    value: i64,
) -> hsadrv_status_t {
    guard(|| {
        required!(signal);
        signal.0.store(value, Order::Release);
        Ok(())
    })
}

/// Adds `value`, which may be negative, and wakes the waiters.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_add(
    signal: Option<&hsadrv_signal_t>,
    value: i64,
) -> hsadrv_status_t {
    guard(|| {
        required!(signal);
        signal.0.add(value, Order::AcqRel);
        Ok(())
    })
}

/// Sets the signal to `value` if it equals `expected`. Either way, `previous` gets its old value.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_signal_compare_and_swap(
    signal: Option<&hsadrv_signal_t>,
    expected: i64,
    value: i64,
    previous: Option<&mut i64>,
) -> hsadrv_status_t {
    answer(previous, || {
        required!(signal);
        Ok(signal.0.compare_and_swap(expected, value, Order::AcqRel))
    })
}

/// Waits until the signal compares with `operand` as `until` says, which is one of HSADRV_UNTIL_*.
/// `value`, which may be null, gets the value that ended the wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_signal_wait(
    signal: Option<&hsadrv_signal_t>,
    until: u32,
    operand: i64,
    wait: *const hsadrv_wait_t,
    value: Option<&mut i64>,
) -> hsadrv_status_t {
    answer(value.or(Some(&mut 0)), || {
        required!(signal);
        // SAFETY: the caller passes null or a struct of its stated size.
        Ok(signal.0.wait(condition(until, operand)?, unsafe { manner(wait) }?)?)
    })
}

/// Waits until each condition has been met. They need not hold at the same time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_signal_wait_all(
    conditions: *const hsadrv_condition_t,
    count: usize,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    // SAFETY: the caller has that many conditions, and passes null or a struct of its stated size.
    guard(|| unsafe { Ok(Signal::wait_all(list(conditions, count)?, manner(wait)?).map(drop)?) })
}

/// Waits until one condition is met, and gives the lowest index of those that are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_signal_wait_any(
    conditions: *const hsadrv_condition_t,
    count: usize,
    wait: *const hsadrv_wait_t,
    index: Option<&mut usize>,
) -> hsadrv_status_t {
    // SAFETY: the caller has that many conditions, and passes null or a struct of its stated size.
    answer(index, || unsafe { Ok(Signal::wait_any(list(conditions, count)?, manner(wait)?)?.0) })
}
