//! The kernels that a timeout names.

use std::sync::Arc;

use super::completion::Work;
use super::{Activity, Completion, Timeline};
use crate::sync::InFlight;

/// The kernels in flight on the GPUs that `list` needs, since any of them can hold a queue up.
/// Those of the queues that it needs come first.
pub(super) fn kernels_before<'a>(list: impl IntoIterator<Item = &'a Completion>) -> Vec<InFlight> {
    let (mut queues, mut gpus): (Vec<Arc<Timeline>>, Vec<Arc<Activity>>) = Default::default();
    for work in list.into_iter().filter(|work| !work.is_finished()) {
        match &work.0 {
            Work::Nothing => {}
            Work::Epoch(timeline, _) => add(&mut queues, timeline.clone()),
            Work::Job(job) | Work::JobEnd(job) => {
                job.gpu()
                    .and_then(|gpu| gpu.activity())
                    .into_iter()
                    .for_each(|it| add(&mut gpus, it));
                let Some(running) = job.running() else { continue };
                running.after.unfinished_epochs().for_each(|(it, _)| add(&mut queues, it.clone()));
            }
        }
    }
    let of_queues = queues.iter().filter_map(|queue| queue.failure_state().activity());
    of_queues.for_each(|gpu| add(&mut gpus, gpu));
    let needed: Vec<_> = queues.iter().map(|queue| queue.failure_state().name()).collect();
    let mut kernels: Vec<_> = gpus.iter().flat_map(|gpu| gpu.unfinished().kernels).collect();
    kernels.sort_by_key(|kernel| !needed.contains(&kernel.queue));
    kernels
}

fn add<T>(set: &mut Vec<Arc<T>>, item: Arc<T>) {
    if !set.iter().any(|known| Arc::ptr_eq(known, &item)) {
        set.push(item);
    }
}
