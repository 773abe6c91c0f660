//! Tells when a thread has blocked.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

/// A thread that is about to wait.
pub struct Waiting {
    folder: PathBuf,
    clock: libc::clockid_t,
}

impl Waiting {
    pub fn this_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the thread is the caller's own, and the call writes only `clock`.
        assert_eq!(unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) }, 0);
        Self { folder: fs::canonicalize("/proc/thread-self").unwrap(), clock }
    }

    /// Returns once it sleeps, or has spun for longer than it takes to get to any wait.
    pub fn until_blocked(&self) {
        let end_of_spin = self.time_on_a_core() + Duration::from_millis(10);
        let mut sleeps_seen = 0;
        // One sleep may only be at a lock.
        while sleeps_seen < 3 && self.time_on_a_core() < end_of_spin {
            thread::sleep(Duration::from_millis(1));
            let status = fs::read_to_string(self.folder.join("stat")).unwrap();
            sleeps_seen += usize::from(status.contains(") S "));
        }
    }

    fn time_on_a_core(&self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only `time`.
        assert_eq!(unsafe { libc::clock_gettime(self.clock, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
