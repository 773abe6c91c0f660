//! What the library leaves as it found it, and what it logs.

use std::fmt::{Debug, Write};
use std::sync::Mutex;
use std::{env, fs, mem, ptr};

use hsa::{Address, Runtime};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use crate::child::Child;
use crate::everything::Everything;
use crate::rig::{LONG, Rig, eventually, one, runtime};

tests! {
    nothing_is_printed_and_no_handler_or_variable_changes,
    starts_queues_loads_and_faults_are_logged,
}

/// Ordinary use, a refusal, a trap and a memory fault.
fn live_a_whole_life() {
    Everything::new().assert_works(1);
    let (mut first, mut second) = (Rig::new(), Rig::new());
    first.gpu.zeros::<u8>(1 << 46).unwrap_err();
    first.launch("trap", one(), ());
    first.queue.wait(LONG).unwrap_err();
    second.launch("store", one(), (Address(0x2000), 0u32, 1u32));
    second.queue.wait(LONG).unwrap_err();
}

fn surroundings() -> impl PartialEq + Debug {
    // SAFETY: both calls only read, into zeroed records of their own types.
    let disposition = |signal| unsafe {
        let (mut action, mut mask): (libc::sigaction, libc::sigset_t) = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        (signal, action.sa_sigaction, action.sa_flags, libc::sigismember(&mask, signal))
    };
    let signals = Vec::from_iter((1..=libc::SIGRTMAX()).map(disposition));
    (signals, Vec::from_iter(env::vars_os()), env::current_dir().unwrap())
}

fn nothing_is_printed_and_no_handler_or_variable_changes() {
    let output = Child::faulting().output(|| {
        let before = surroundings();
        live_a_whole_life();
        assert_eq!(surroundings(), before);
    });
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"");
    // ROCr has its own say about a trap.
    let rocr = fs::read(runtime().library_path()).unwrap();
    for line in String::from_utf8(output.stderr).unwrap().lines() {
        let before_status = line.split("HSA_STATUS").next().unwrap();
        let words = before_status.trim_end_matches(|it: char| it.is_ascii_digit()).as_bytes();
        assert!(rocr.windows(words.len()).any(|text| text == words), "{line:?} is ours");
    }
}

static LOG: Mutex<String> = Mutex::new(String::new());

struct Logger;

impl Subscriber for Logger {
    fn event(&self, event: &Event<'_>) {
        let (about, mut log) = (event.metadata(), LOG.lock().unwrap());
        event.record(&mut |_: &Field, text: &dyn Debug| {
            writeln!(log, "{} {}: {text:?}", about.level(), about.target()).unwrap();
        });
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn starts_queues_loads_and_faults_are_logged() {
    Child::faulting().run(|| {
        tracing::subscriber::set_global_default(Logger).unwrap();
        // SAFETY: no raw handle is kept.
        assert!(unsafe { Runtime::open().unwrap().close() }.unwrap());
        live_a_whole_life();
        for (start, piece) in [
            ("INFO hsa: started", "libhsa-runtime64"),
            ("INFO hsa: released", "libhsa-runtime64"),
            ("DEBUG hsa: opened queue", "64 slots"),
            ("DEBUG hsa: loaded", "kernels on gfx"),
            ("DEBUG hsa: allocated", "bytes at 0x"),
            ("ERROR hsa: queue", "trap"),
            ("ERROR hsa: gfx", "memory fault"),
        ] {
            eventually(|| {
                let log = LOG.lock().unwrap();
                let is_there = log.lines().any(|it| it.starts_with(start) && it.contains(piece));
                is_there.then_some(()).ok_or_else(|| format!("no {start:?} in:\n{log}"))
            });
        }
    });
}
