//! Runs a program that may crash, hang, leave children behind or get stuck in the driver.

use std::ffi::c_int;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A process that outlives `SIGKILL` by this much is in the driver, and is left there.
const TIME_TO_DIE: Duration = Duration::from_secs(10);
/// How much of the end of a program's output is kept.
const MOST_BYTES: u64 = 1 << 20;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Lets a run that is told to stop end its programs, which have groups of their own, and report.
pub fn catch_interruptions() {
    extern "C" fn note(_: c_int) {
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic. What `nohup` ignores stays ignored.
        unsafe {
            if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

pub struct Ended {
    /// How it went wrong, unless it exited with 0.
    pub trouble: Option<String>,
    pub out: String,
    pub err: String,
    pub duration: Duration,
}

pub fn run(command: &mut Command, limit: Duration) -> Result<Ended> {
    // A child that lingers would hold a pipe open.
    let file = || tempfile::tempfile().context("cannot make a temporary file");
    let (out, err, start) = (file()?, file()?, Instant::now());
    command.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(err.try_clone()?).process_group(0);
    let mut child =
        command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let status = wait(&mut child, || is_interrupted() || start.elapsed() > limit)?;
    let duration = start.elapsed();
    // SAFETY: `killpg` touches no memory, and the group is the child's own.
    unsafe { libc::killpg(child.id().try_into()?, libc::SIGKILL) };

    let trouble = match status {
        Some(status) => (!status.success()).then(|| format!("it ended with {status}")),
        None => {
            let why = match is_interrupted() {
                true => "the run was interrupted".into(),
                false => format!("it did not end within {} s", limit.as_secs()),
            };
            let is_stuck = wait(&mut child, || start.elapsed() > duration + TIME_TO_DIE)?.is_none();
            Some(why + if is_stuck { ", and it cannot be killed" } else { "" })
        }
    };
    Ok(Ended { trouble, out: tail(out)?, err: tail(err)?, duration })
}

fn wait(child: &mut Child, gives_up: impl Fn() -> bool) -> Result<Option<ExitStatus>> {
    loop {
        match child.try_wait()? {
            None if !gives_up() => thread::sleep(Duration::from_millis(3)),
            status => return Ok(status),
        }
    }
}

pub fn tail(mut file: File) -> Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
