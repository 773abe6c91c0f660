//! The queues whose cooperative launches may be calling the host.
//!
//! The cooperative queue has other users, and cannot be stopped. So a host call that cannot be
//! served fails the queue that the launch was given to. One of its epochs represents the launch.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::dispatch::hostcall::Caller;
use crate::hsa::lock;
use crate::sync::Job;

/// The cooperative launches that can call the host, each with its queue, in running order.
#[derive(Default)]
pub(super) struct Callers(Mutex<VecDeque<(Arc<Job>, Caller)>>);

impl Callers {
    pub(super) fn add(&self, launch: Arc<Job>, queue: Caller) {
        let mut launches = lock(&self.0);
        while launches.pop_front_if(|(launch, _)| launch.has_ended()).is_some() {}
        launches.push_back((launch, queue));
    }

    /// Fails the queue of the launch that is running.
    pub(super) fn abort(&self, reason: String) {
        let running = lock(&self.0).iter().find(|(launch, _)| !launch.has_ended()).cloned();
        if let Some((launch, queue)) = running {
            (queue.abort)(format!("in {launch}, {reason}"));
        }
    }
}
