//! The cooperative launches of one GPU that wait for their turn, and who starts them.
//!
//! A launch that can start at once is started by its submitter, and the GPU ends its job. The line's
//! thread starts the others, and *attends* to each: it waits for the launch, and handles its failure.
//! It attends to a submitter's launch too if another is waiting, if the launch needs the host to end,
//! or if it runs for long and so may have failed.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::pending::{self, Pending};
use super::runner::{Runner, Running};
use crate::Result;
use crate::hsa::{lock, process};
use crate::sync::{Completion, Join, WorkSet, ignoring_panic};

/// How long a launch may run before the thread attends to it.
const PATIENCE: Duration = Duration::from_millis(10);

pub(super) struct Line {
    pub(super) runner: Runner,
    state: Mutex<State>,
    has_news: Condvar,
}

#[derive(Default)]
struct State {
    /// How many launches have been [admitted](Line::admit), and have not joined the line.
    on_their_way: usize,
    /// Each with the launches ahead of it that must succeed.
    waiting: VecDeque<(Pending, Vec<Completion>)>,
    /// What submitters have started, and when. Only the last can be unfinished.
    unattended: VecDeque<(Running, Instant)>,
    /// Whether some thread is starting a launch, or attending to one.
    is_taken: bool,
    /// Whether the thread sleeps until it is notified.
    is_asleep: bool,
    is_closed: bool,
}

/// What an admitted launch waits for before it may start.
#[must_use]
pub(super) enum Gate {
    /// These launches, which are in the line.
    Ahead(Vec<Completion>),
    Reactor(Join),
}

impl Line {
    pub(super) fn new(runner: Runner) -> Self {
        Self { runner, state: Mutex::default(), has_news: Condvar::new() }
    }

    /// Prepares for a `launch` that follows the `earlier` work. Call it before other work can find
    /// the launch, and then call [`submit`](Self::submit). Fails if some of the work has failed.
    pub(super) fn admit(&self, launch: &Completion, earlier: &WorkSet) -> Result<Gate> {
        earlier.iter().try_for_each(Completion::check)?;
        let is_cooperative = |work: &Completion| work.is_launch_on_gpu_of(launch);
        let are_all_in_line =
            earlier.iter().all(is_cooperative) && lock(&self.state).on_their_way == 0;
        let gate = match earlier.is_empty() || are_all_in_line {
            true => Gate::Ahead(earlier.iter().cloned().collect()),
            false => Gate::Reactor(pending::join(earlier)?),
        };
        lock(&self.state).on_their_way += 1;
        Ok(gate)
    }

    /// Runs `launch` once it has passed its `gate`, or ends it with the earlier work's error.
    ///
    /// # Safety
    ///
    /// The launch is valid to run after that work. Its code and its buffers outlive its job, and so
    /// does the line's thread.
    pub(super) unsafe fn submit(self: &Arc<Self>, gate: Gate, launch: Pending) {
        let join = match gate {
            // SAFETY: the caller's promise.
            Gate::Ahead(ahead) if ahead.is_empty() => return unsafe { self.start_if_free(launch) },
            Gate::Ahead(ahead) => return self.add(lock(&self.state), launch, ahead),
            Gate::Reactor(join) => join,
        };
        let this = self.clone();
        join.then(move |outcome| match ignoring_panic(outcome) {
            Ok(()) => this.add(lock(&this.state), launch, Vec::new()),
            Err(error) => {
                launch.abandon(&error);
                lock(&this.state).on_their_way -= 1;
            }
        });
    }

    fn add(&self, mut state: MutexGuard<'_, State>, launch: Pending, ahead: Vec<Completion>) {
        state.on_their_way -= 1;
        state.waiting.push_back((launch, ahead));
        // Whoever has taken the line sees the launch when it gives the line back.
        if !state.is_taken {
            drop(state);
            self.has_news.notify_one();
        }
    }

    /// # Safety
    ///
    /// As for [`Runner::start`], and the line's thread outlives the job.
    unsafe fn start_if_free(&self, launch: Pending) {
        let mut state = lock(&self.state);
        let is_running = state.unattended.back().is_some_and(|(last, _)| !last.has_succeeded());
        if state.is_taken || is_running || !state.waiting.is_empty() {
            return self.add(state, launch, Vec::new());
        }
        (state.is_taken, state.on_their_way) = (true, state.on_their_way - 1);
        let over = state.remove_finished();
        drop(state);
        drop(over);
        // SAFETY: the caller's promise, and the line keeps the result until it is over.
        let running = unsafe { self.runner.start(launch) };
        let mut state = lock(&self.state);
        state.is_taken = false;
        state.unattended.extend(running.map(|running| (running, Instant::now())));
        if mem::take(&mut state.is_asleep) || state.needs_thread() {
            drop(state);
            self.has_news.notify_one();
        }
    }

    /// Has the thread end, once it has seen every launch to its end.
    pub(super) fn close(&self) {
        if !process::leaks_on_drop() {
            lock(&self.state).is_closed = true;
            self.has_news.notify_one();
        }
    }

    /// The body of the line's thread.
    pub(super) fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            if state.is_taken || !state.needs_thread() {
                if state.is_closed && !state.is_taken {
                    return;
                }
                state = self.sleep(state);
                continue;
            }
            state.is_taken = true;
            let (unattended, next) = (mem::take(&mut state.unattended), state.waiting.pop_front());
            drop(state);
            // SAFETY: the promise made to `submit`. The launches ahead have ended by then.
            unsafe {
                let attend = |running| self.runner.attend(running);
                unattended.into_iter().for_each(|(running, _)| attend(running));
                if let Some((launch, ahead)) = next {
                    match ahead.iter().try_for_each(Completion::check) {
                        Ok(()) => self.runner.start(launch).into_iter().for_each(attend),
                        Err(error) => launch.abandon(&error),
                    }
                }
            }
            state = lock(&self.state);
            state.is_taken = false;
        }
    }

    fn sleep<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        state.is_asleep = state.unattended.is_empty();
        let most = if state.is_asleep { Duration::MAX } else { PATIENCE };
        self.has_news.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner).0
    }
}

impl State {
    fn needs_thread(&self) -> bool {
        let is_due = |(running, since): &(Running, Instant)| {
            self.is_closed || running.needs_host() || since.elapsed() >= PATIENCE
        };
        !self.waiting.is_empty() || self.unattended.back().is_some_and(is_due)
    }

    /// Takes out the launches that no packet refers to any more.
    fn remove_finished(&mut self) -> Vec<(Running, Instant)> {
        let count = self.unattended.iter().take_while(|(running, _)| running.is_over()).count();
        self.unattended.drain(..count).collect()
    }
}
