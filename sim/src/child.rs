//! Runs the command and outlives it, so that the run's folder is removed however the command ends.

use std::ffi::c_int;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::Result;

/// The child's id. Before there is one it is 0, or the negative of a signal that is waiting for it.
static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int) {
    match CHILD.load(Ordering::Relaxed) {
        // SAFETY: `kill` may be called from a handler.
        child @ 1.. => _ = unsafe { libc::kill(child, signal) },
        _ => CHILD.store(-signal, Ordering::Relaxed),
    }
}

/// Each allocation of a GPU's is an open file, which a real driver's are not.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Returns the status that a shell would give the command.
pub fn run(mut command: Command) -> Result<u8> {
    allow_many_files();
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler is safe to run at any time. What `nohup` ignores stays ignored.
        unsafe {
            if libc::signal(signal, forward as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("hsa-sim: cannot run {:?}: {error}", command.get_program());
            return Ok(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    if let waiting @ ..0 = CHILD.swap(child.id().try_into()?, Ordering::Relaxed) {
        forward(-waiting);
    }
    let status = child.wait()?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
