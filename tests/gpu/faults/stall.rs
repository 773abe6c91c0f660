//! Keeps the library's `hsa-faults` thread from running, as a busy machine can.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, process, thread};

use crate::rig::eventually;

static MUST_STALL: AtomicBool = AtomicBool::new(false);
static HAS_STALLED: AtomicBool = AtomicBool::new(false);

/// The thread stands still until this is dropped.
pub struct Stall(());

/// The id of the thread, if it is asleep, and so holds no lock.
fn sleeping_thread() -> Option<i32> {
    let mut threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    threads.find_map(|thread| {
        let status = fs::read_to_string(thread.path().join("stat")).ok()?;
        status.split_once(" (hsa-faults) S ")?.0.parse().ok()
    })
}

impl Stall {
    pub fn new() -> Self {
        extern "C" fn stand_still(_: libc::c_int) {
            HAS_STALLED.store(true, Ordering::Release);
            while MUST_STALL.load(Ordering::Acquire) {
                thread::sleep(Duration::from_millis(1));
            }
        }
        MUST_STALL.store(true, Ordering::Release);
        let thread = eventually(|| sleeping_thread().ok_or("no thread watches for faults"));
        // SAFETY: the handler only uses atomics and sleeps, and the thread is in this process.
        unsafe {
            libc::signal(libc::SIGUSR1, stand_still as *const () as usize);
            libc::syscall(libc::SYS_tgkill, process::id(), thread, libc::SIGUSR1);
        }
        eventually(|| HAS_STALLED.load(Ordering::Acquire).then_some(()).ok_or("it still runs"));
        Self(())
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        MUST_STALL.store(false, Ordering::Release);
    }
}
