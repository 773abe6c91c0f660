//! Kernels that call the host, through AMD's own device libraries.

mod failures;
mod functions;
mod heap;
mod lifetime;
mod output;
mod protocols;

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hsa::error::HostCallError;
use hsa::{Error, HostCalls, StandardStream};

use crate::harness::Test;
use crate::linked;
use crate::recipes::Recipe;
use crate::rig::{Rig, gpu};

pub const MODULES: [&[Test]; 6] = [
    failures::TESTS,
    functions::TESTS,
    heap::TESTS,
    lifetime::TESTS,
    output::TESTS,
    protocols::TESTS,
];

/// The builds of `host_calls.hip`.
pub const RECIPES: [Recipe; 6] =
    [HOSTCALL, BUFFERED, LIFETIME, BUFFERED_LIFETIME, PHASED, STRIPPED_PHASED];

pub const HOSTCALL: Recipe = Recipe::new("hostcall", |it| compile(it, &[]));
const BUFFERED: Recipe = Recipe::new("buffered", |it| compile(it, &["-DBUFFERED", TO_A_BUFFER]));
const LIFETIME: Recipe =
    Recipe::new("hostcall-lifetime", |it| compile(it, &["-DLIFETIME", "-fgpu-allow-device-init"]));
const BUFFERED_LIFETIME: Recipe = Recipe::new("buffered-lifetime", |it| {
    compile(it, &["-DLIFETIME", "-fgpu-allow-device-init", TO_A_BUFFER])
});
const PHASED: Recipe = Recipe::new("phased", |it| compile(it, &["-DPHASED"]));
const STRIPPED_PHASED: Recipe =
    Recipe::new("stripped-phased", |it| compile(it, &["-DPHASED", "-Xoffload-linker", "-s"]));

const TO_A_BUFFER: &str = "-mprintf-kind=buffered";

fn compile(processor: &str, flags: &[&str]) -> Vec<u8> {
    linked::compile(processor, "host_calls.hip", flags)
}

pub fn rig(build: Recipe) -> Rig {
    Rig { module: build.load(&gpu()), ..Rig::new() }
}

/// Catches the GPU's output. A GPU has one sink, so tests take turns.
pub struct Console {
    pub calls: HostCalls,
    printed: Arc<Mutex<Vec<(StandardStream, String)>>>,
    _turn: MutexGuard<'static, ()>,
}

impl Console {
    pub fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (calls, printed) = (gpu().host_calls().clone(), Arc::<Mutex<Vec<_>>>::default());
        let own = printed.clone();
        calls.set_sink(move |stream, bytes| {
            own.lock().unwrap().push((stream, String::from_utf8_lossy(bytes).into()));
            Ok(())
        });
        Self { calls, printed, _turn: turn }
    }

    /// What has reached the sink since the last call.
    pub fn take(&self) -> Vec<(StandardStream, String)> {
        mem::take(&mut self.printed.lock().unwrap())
    }

    /// The same, which must all be standard output.
    #[track_caller]
    pub fn lines(&self) -> Vec<String> {
        let (streams, lines): (Vec<_>, _) = self.take().into_iter().unzip();
        assert!(!streams.contains(&StandardStream::Error), "{lines:?}");
        lines
    }

    pub fn problems(&self) -> Vec<HostCallError> {
        let problem = |error| match error {
            Error::HostCall { problem, .. } => *problem,
            other => panic!("{other}"),
        };
        self.calls.take_errors().into_iter().map(problem).collect()
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.calls.reset_sink();
        self.calls.take_errors();
        self.calls.set_heap_limit(None);
        self.calls.set_printf_buffer_size(HostCalls::DEFAULT_PRINTF_BUFFER_SIZE).unwrap();
    }
}

/// What `say` prints in so many work-items.
fn said(number: u32, items: usize) -> Vec<String> {
    (0..items).map(|item| format!("{number}.{item}\n")).collect()
}

fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list
}
