//! The thread that drops users' values, when no call of the user's on them is at hand.
//!
//! Such a drop can take any lock and any time. So it has a thread that nothing else needs, and that
//! polls the work itself.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::worker::{Worker, catch_panic};
use crate::hsa::{SLICE, process};
use crate::sync::Completion;

/// The pause between two polls doubles from this to [`SLICE`].
const FIRST_PAUSE: Duration = Duration::from_millis(1);
/// How long exit and `Runtime::close` wait for a drop, which may need a lock of their caller's.
const PATIENCE: Duration = Duration::from_secs(1);

static DROPS: Worker<Tasks> = Worker::new(
    "hsa-drops",
    |_| run(),
    |tasks| tasks.waiting.is_empty(),
    Tasks { waiting: Vec::new(), has_news: false },
);

struct Tasks {
    waiting: Vec<(Vec<Completion>, Box<dyn Send>)>,
    has_news: bool,
}

/// Drops a user's `value` on the library's thread, once all of `work` has finished.
pub(crate) fn drop_after(work: Vec<Completion>, value: Box<dyn Send>) {
    static IS_WATCHING_EXIT: AtomicBool = AtomicBool::new(false);
    if process::leaks_on_drop() {
        return mem::forget((work, value));
    }
    if !IS_WATCHING_EXIT.swap(true, Ordering::Relaxed) {
        // A value may flush a file when it is dropped.
        extern "C" fn before_exit() {
            settle_drops();
        }
        process::at_exit(before_exit);
    }
    work.iter().for_each(Completion::close);
    // If no thread can be started now, the value waits for a later call to start one.
    let mut state = DROPS.start().unwrap_or_else(|_| DROPS.lock());
    state.tasks.waiting.push((work, value));
    state.tasks.has_news = true;
    DROPS.notify(state);
}

/// Waits briefly for the thread to drop the values whose work has finished.
pub(crate) fn settle_drops() {
    if !process::is_forked() {
        let mut state = DROPS.lock();
        state.tasks.has_news = true;
        DROPS.notify(state);
        DROPS.settle(PATIENCE);
    }
}

fn run() {
    let (mut state, mut pause) = (DROPS.lock(), FIRST_PAUSE);
    loop {
        if mem::take(&mut state.tasks.has_news) {
            pause = FIRST_PAUSE;
        }
        let mut waiting = mem::take(&mut state.tasks.waiting);
        drop(state);
        for due in waiting.extract_if(.., |(work, _)| work.iter().all(Completion::is_finished)) {
            // Nobody is left to tell of a panic.
            let _ = catch_panic(|| drop(due));
        }
        state = DROPS.lock();
        state.tasks.waiting.splice(..0, waiting);
        if !state.tasks.has_news {
            let Some(woken) = DROPS.sleep(state, pause) else { return };
            (state, pause) = (woken, SLICE.min(2 * pause));
        }
    }
}
