//! Threads that run slow tasks one at a time, once the reactor has found them ready.
//!
//! The reactor must not block, and a slow task here delays only the tasks of its own thread.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Join;
use super::worker::Worker;
use crate::Result;
use crate::sync::Completion;

pub(super) static CALLBACKS: Serial = Serial::new("hsa-callbacks");
pub(in crate::sync) static LONG_COPIES: Serial = Serial::new("hsa-copies");

/// Tasks that are ready run in the order of their submission.
pub(in crate::sync) struct Serial(Worker<Tasks>);

struct Tasks {
    /// By the number of their submission.
    ready: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    unready: usize,
    submitted: u64,
}

impl Serial {
    const fn new(name: &'static str) -> Self {
        let tasks = Tasks { ready: BTreeMap::new(), unready: 0, submitted: 0 };
        Self(Worker::new(name, run, |tasks| tasks.unready == 0 && tasks.ready.is_empty(), tasks))
    }

    /// Runs `task` when all of `after` has ended, and gives it the most severe error there.
    ///
    /// `is_own` says whether some work is a job that one of the tasks added here will end.
    pub(in crate::sync) fn add(
        &'static self,
        after: &[Completion],
        is_own: impl Fn(&Completion) -> bool,
        task: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<()> {
        if after.iter().all(|work| is_own(work) || work.is_finished()) {
            let mut state = self.0.start()?;
            // An earlier task that the reactor still has may be ready too, and must come first.
            if state.tasks.unready == 0 {
                let (number, after) = (state.tasks.next_number(), after.to_vec());
                state.tasks.ready.insert(number, Box::new(move || task(Join::outcome_of(&after))));
                self.0.notify(state);
                return Ok(());
            }
        }
        let nothing = [Completion::finished()];
        let join = Join::of(if after.is_empty() { &nothing } else { after })?;
        let number = {
            let tasks = &mut self.0.start()?.tasks;
            tasks.unready += 1;
            tasks.next_number()
        };
        join.then(move |outcome| {
            let mut state = self.0.lock();
            state.tasks.unready -= 1;
            state.tasks.ready.insert(number, Box::new(move || task(outcome)));
            self.0.notify(state);
        });
        Ok(())
    }

    /// As [`Worker::settle`].
    pub(super) fn settle(&self, most: Duration) {
        self.0.settle(most);
    }
}

impl Tasks {
    fn next_number(&mut self) -> u64 {
        self.submitted += 1;
        self.submitted
    }
}

fn run(worker: &'static Worker<Tasks>) {
    let mut state = worker.lock();
    loop {
        if let Some((_, task)) = state.tasks.ready.pop_first() {
            drop(state);
            task();
            state = worker.lock();
        } else {
            let Some(woken) = worker.sleep(state, Duration::MAX) else { return };
            state = woken;
        }
    }
}
