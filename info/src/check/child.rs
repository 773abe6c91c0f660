//! Runs this program again, under a deadline.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::program;

const POLL: Duration = Duration::from_millis(1);
/// A process that is stuck in the driver outlasts even `SIGKILL`, so it is left behind after this.
const TIME_TO_DIE: Duration = Duration::from_millis(200);

pub struct Run {
    /// Its standard output and standard error.
    pub output: String,
    pub ending: Ending,
}

pub enum Ending {
    Exited(ExitStatus),
    /// It was killed.
    Late {
        waited: Duration,
        /// The last part of that, in which it said nothing.
        silent: Duration,
    },
    /// The system would not start it, or not say how it ended.
    Refused(io::Error),
}

impl Run {
    /// How it ended, with the last of what it `said`.
    pub fn describe<'a>(&self, said: impl DoubleEndedIterator<Item = &'a str>) -> String {
        let ending = match &self.ending {
            Ending::Exited(status) => format!("ended with {status}"),
            Ending::Late { waited, .. } => format!("did not finish within {waited:.1?}"),
            Ending::Refused(error) => format!("could not be run: {error}"),
        };
        let mut last: Vec<&str> =
            said.map(str::trim).filter(|line| !line.is_empty()).rev().take(4).collect();
        last.reverse();
        if last.is_empty() {
            ending
        } else {
            format!("{ending}: {}", last.join(" ").trim_end_matches('.'))
        }
    }
}

pub fn run(arguments: &[String], deadline: Instant) -> Run {
    let mut output = Vec::new();
    let ending = supervise(arguments, deadline, &mut output).unwrap_or_else(Ending::Refused);
    Run { output: String::from_utf8_lossy(&output).into(), ending }
}

fn supervise(arguments: &[String], deadline: Instant, output: &mut Vec<u8>) -> io::Result<Ending> {
    let start = Instant::now();
    let (mut reader, writer) = io::pipe()?;
    let (sender, chunks) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut chunk = [0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut chunk) {
            let _ = sender.send(chunk[..length].to_vec());
        }
    })?;
    let mut child = spawn(arguments, writer)?;
    let mut last_heard = start;
    while Instant::now() < deadline {
        match chunks.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(chunk) => {
                output.extend(chunk);
                last_heard = Instant::now();
            }
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => break,
        }
    }
    if let Some(status) = wait_until(&mut child, deadline)? {
        return Ok(Ending::Exited(status));
    }
    let _ = child.kill();
    let _ = wait_until(&mut child, Instant::now() + TIME_TO_DIE);
    let [waited, silent] = [start, last_heard].map(|then| deadline.saturating_duration_since(then));
    Ok(Ending::Late { waited, silent })
}

fn spawn(arguments: &[String], output: io::PipeWriter) -> io::Result<Child> {
    // A daemon may hand down that it ignores this signal, and the child's status would be lost.
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let mut command = program::command();
    command.args(arguments).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    // SAFETY: these two system calls take no lock and allocate nothing.
    unsafe {
        command.pre_exec(|| {
            // The child must not outlive a check that is killed, nor dump a GPU's memory to disk.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        });
    }
    command.spawn()
}

fn wait_until(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    loop {
        match child.try_wait() {
            Ok(None) if Instant::now() < deadline => thread::sleep(POLL),
            outcome => return outcome,
        }
    }
}
