//! Loads the built-in kernels on a GPU, at their first use.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::agents::Agent;
use crate::dispatch::queue::BlitQueue;
use crate::dispatch::{CodeFile, CodeObjectError, Externals, Kernel, Module};
use crate::hsa::{lock, log, process};
use crate::pools::Allocator;
use crate::{Error, Result};

/// A load gets this long whatever its caller's timeout, or an impatient program would never finish one.
const LEAST_TIMEOUT: Duration = Duration::from_millis(100);
/// After a load has failed, copies use ROCr's engines for this long.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

macro_rules! objects {
    ($($target:literal)*) => {
        &[$(($target, include_bytes!(concat!("objects/", $target, ".hsaco")))),*]
    };
}

static OBJECTS: &[(&str, &[u8])] = objects!(
    "gfx906" "gfx908" "gfx90a" "gfx942" "gfx950" "gfx1030" "gfx1036" "gfx1100" "gfx1101" "gfx1102"
    "gfx1151" "gfx1200" "gfx1201" "gfx9-generic" "gfx9-4-generic" "gfx10-1-generic"
    "gfx10-3-generic" "gfx11-generic" "gfx12-generic"
);

/// By the GPU's handle. They stay loaded until the runtime is closed.
static ALL: Mutex<BTreeMap<u64, State>> = Mutex::new(BTreeMap::new());

enum State {
    Loaded(Arc<Blits>),
    FailedAt(Instant),
    NoCode,
}

/// The built-in kernels of one GPU.
pub(crate) struct Blits {
    pub(super) fill: Kernel,
    pub(super) copy: Kernel,
    pub(super) write_short: Kernel,
    pub(super) write_long: Kernel,
    pub(super) compute_units: usize,
    queue: OnceLock<BlitQueue>,
}

impl Blits {
    /// `None` if they cannot be had just now. ROCr's copies then serve, or say what is wrong.
    pub(crate) fn of(gpu: &Agent, timeout: Option<Duration>) -> Option<Arc<Self>> {
        process::check().ok()?;
        match lock(&ALL).get(&gpu.raw().handle) {
            Some(State::Loaded(known)) => return Some(known.clone()),
            Some(State::FailedAt(at)) if at.elapsed() < RETRY_PAUSE => return None,
            Some(State::NoCode) => return None,
            // At exit, ROCr's destructors may have taken what its loader needs.
            _ if process::leaks_on_drop() => return None,
            _ => {}
        }
        let outcome = Self::load(gpu, timeout.map(|timeout| timeout.max(LEAST_TIMEOUT)));
        let mut state = match outcome {
            Ok(Some(loaded)) => State::Loaded(Arc::new(loaded)),
            Ok(None) | Err(Error::CodeObject(CodeObjectError::RuntimeTooOld { .. })) => {
                log!(INFO, "{gpu} has no built-in kernels on this ROCr, so ROCr does its copies");
                State::NoCode
            }
            Err(error) => {
                log!(WARN, "ROCr does the copies of {gpu} for now: {error}");
                State::FailedAt(Instant::now())
            }
        };
        let mut all = lock(&ALL);
        let entry = all.entry(gpu.raw().handle).or_insert(State::NoCode);
        // Another thread may have loaded them too. The spare copy is dropped after the lock.
        if !matches!(entry, State::Loaded(_)) {
            std::mem::swap(entry, &mut state);
        }
        if let State::Loaded(loaded) = entry { Some(loaded.clone()) } else { None }
    }

    fn load(gpu: &Agent, timeout: Option<Duration>) -> Result<Option<Self>> {
        gpu.activity().check()?;
        let Some(target) = gpu.target()? else { return Ok(None) };
        let object = |name: &str| OBJECTS.iter().find(|(target, _)| *target == name);
        let Some((_, object)) =
            object(target.processor()).or_else(|| object(target.generic_processor()?))
        else {
            return Ok(None);
        };
        let allocator = timeout.into_iter().fold(Allocator::new(gpu)?, Allocator::with_timeout);
        // SAFETY: the object was compiled from blit.cl, which has no constructor or destructor.
        let module =
            unsafe { Module::load(&allocator, &CodeFile::new(object)?, &mut Externals::new()) }?;
        Ok(Some(Self {
            fill: module.kernel("hsa_fill")?,
            copy: module.kernel("hsa_copy")?,
            write_short: module.kernel("hsa_write_112")?,
            write_long: module.kernel("hsa_write_1008")?,
            compute_units: gpu.compute_units()? as usize,
            queue: OnceLock::new(),
        }))
    }

    pub(super) fn gpu(&self) -> &Agent {
        self.copy.module().agent()
    }

    /// The queue for blits that belong to no stream. `None` while the GPU has no queue to give.
    pub(super) fn queue(&self) -> Option<&BlitQueue> {
        self.queue.get().or_else(|| {
            let made = (!process::leaks_on_drop()).then(|| BlitQueue::new(self.gpu()))?.ok()?;
            Some(self.queue.get_or_init(|| made))
        })
    }
}

/// Lets go of every GPU's kernels and their queue, since the runtime is about to close.
pub(crate) fn forget_blits() {
    let all = std::mem::take(&mut *lock(&ALL));
    drop(all);
}
