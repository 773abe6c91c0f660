//! The user's host functions, which kernels can call.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::HostCalls;
use super::packets::{Reply, Request};
use crate::dispatch::HostCallError;
use crate::hsa::{format_as, lock, process};
use crate::sync::run_as_callback;

/// Tokens are never reused, and cannot be mistaken for an address or a small number.
static NEXT_TOKEN: AtomicU64 = AtomicU64::new(0x4843 << 48);

type Function = Arc<dyn Fn([u64; 7]) -> Reply + Send + Sync>;

#[derive(Default)]
pub(super) struct Functions(Mutex<HashMap<u64, Function>>);

impl Functions {
    pub(super) fn call(&self, [token, arguments @ ..]: Request) -> Result<Reply, HostCallError> {
        let function = lock(&self.0).get(&token).cloned();
        let function = function.ok_or(HostCallError::UnknownFunction { token })?;
        // The function may be dropped here, if it has been withdrawn meanwhile.
        run_as_callback(move || function(arguments))
            .map_err(|message| HostCallError::FunctionPanicked { token, message })
    }
}

/// A [registered](crate::HostCalls::register) host function, which one GPU's kernels can call until
/// this value is dropped.
///
/// Keep it until those kernels have finished. A call after the drop fails the kernel's queue.
#[must_use = "dropping it withdraws the function"]
pub struct HostFunction {
    calls: HostCalls,
    token: u64,
}

impl HostFunction {
    pub(super) fn new(calls: &HostCalls, function: Function) -> Self {
        let token = NEXT_TOKEN.fetch_add(1, Ordering::Relaxed);
        lock(&calls.0.functions.0).insert(token, function);
        Self { calls: calls.clone(), token }
    }

    /// What a kernel gives `__ockl_call_host_function` in place of the function's address.
    pub fn token(&self) -> u64 {
        self.token
    }
}

impl Drop for HostFunction {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        let _dropped_unlocked = lock(&self.calls.0.functions.0).remove(&self.token);
    }
}

format_as!(Debug for HostFunction, |function|
    "HostFunction({:#x} on {})", function.token, function.calls.agent());
