//! The CPU time that the process has used, the simulator's own thread aside.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

const SIMULATOR_THREAD: &str = "hsa-sim\n";

pub fn host_cpu_time() -> Result<Duration> {
    let mut simulators = Vec::new();
    for task in fs::read_dir("/proc/self/task")? {
        let task = task?;
        let thread: libc::pid_t = task.file_name().to_string_lossy().parse()?;
        // Linux's id for a thread's CPU clock, as `pthread_getcpuclockid` makes it.
        let clock = !thread << 3 | 6;
        // The process's clock lags behind a running thread, until that thread's clock is read.
        read(clock);
        if fs::read_to_string(task.path().join("comm")).is_ok_and(|it| it == SIMULATOR_THREAD) {
            simulators.push(clock);
        }
    }
    let simulated: Duration = simulators.into_iter().filter_map(read).sum();
    let all = read(libc::CLOCK_PROCESS_CPUTIME_ID).context("the process has no CPU clock")?;
    Ok(all.saturating_sub(simulated))
}

/// `None` for a thread that has ended.
fn read(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    let has_clock = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    has_clock.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
