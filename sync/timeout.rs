//! Polling with a timeout, and the kernels that a timeout names.

use std::sync::Arc;

use super::completion::Work;
use super::lists::add_distinct;
use super::{Activity, Completion, InFlight, Timeline};

/// The kernels in flight on the GPUs that `list` depends on, since any of them can hold a queue up.
/// The kernels of the queues that `list` depends on come first.
pub(super) fn kernels_before<'a>(list: impl IntoIterator<Item = &'a Completion>) -> Vec<InFlight> {
    let (mut queues, mut gpus): (Vec<Arc<Timeline>>, Vec<Arc<Activity>>) = Default::default();
    for work in list.into_iter().filter(|work| !work.is_finished()) {
        match &work.0 {
            Work::Nothing => {}
            Work::Epoch(timeline, _) | Work::EpochEnd(timeline, _) => {
                add_distinct(&mut queues, timeline.clone())
            }
            Work::Job(job) | Work::JobEnd(job) => {
                if let Some(gpu) = job.gpu().and_then(|gpu| gpu.activity()) {
                    add_distinct(&mut gpus, gpu);
                }
                job.while_running(|running| {
                    let needed = running.after.unfinished_epochs();
                    needed.for_each(|(queue, _)| add_distinct(&mut queues, queue.clone()));
                });
            }
        }
    }
    let of_queues = queues.iter().filter_map(|queue| queue.failure_state().activity());
    of_queues.for_each(|gpu| add_distinct(&mut gpus, gpu));
    let needed: Vec<_> = queues.iter().map(|queue| queue.failure_state().name()).collect();
    let mut kernels: Vec<_> = gpus.iter().flat_map(|gpu| gpu.unfinished().kernels).collect();
    kernels.sort_by_key(|kernel| !needed.contains(&kernel.queue));
    kernels
}
