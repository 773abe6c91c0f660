//! Closes the epochs that streams leave open.
//!
//! The GPU reports only closed epochs. Until then a hardware queue that has run dry looks busy, and
//! a stream's finished work would be lost with another stream's trap. So a thread closes an epoch
//! that has stayed open for a tick. That costs a queue at most one packet in each tick.

use std::convert::Infallible;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::channel::Channel;
use crate::dispatch::service_thread::ServiceThread;
use crate::hsa::lock;

const TICK: Duration = Duration::from_millis(10);
/// The thread sleeps after so many ticks with no new epoch. Waking it takes a system call.
const QUIET_TICKS: u32 = 10;

pub(super) type Channels = Arc<Mutex<Vec<Arc<Channel>>>>;

/// The senders come before the thread, which ends when they are dropped.
pub(super) struct Closer {
    wake: SyncSender<()>,
    _alive: Sender<Infallible>,
    _thread: ServiceThread,
}

impl Closer {
    /// Without a thread, epochs close only when they are full or awaited.
    pub(super) fn start(channels: Channels) -> Option<Self> {
        let ((wake, wakes), (_alive, end)) = (mpsc::sync_channel(1), mpsc::channel());
        let run = move || _ = run(&channels, &wakes, &end);
        let closer = Self { wake, _alive, _thread: ServiceThread::spawn("hsa-streams", run).ok()? };
        closer.wake();
        Some(closer)
    }

    /// Says that an epoch has been used.
    pub(super) fn wake(&self) {
        // If the channel is full, the thread has yet to take an earlier notice.
        let _ = self.wake.try_send(());
    }
}

/// Returns `None` once the [`Closer`] is dropped.
fn run(channels: &Channels, wakes: &Receiver<()>, end: &Receiver<Infallible>) -> Option<()> {
    let (mut open, mut quiet_ticks) = (Vec::new(), QUIET_TICKS);
    loop {
        let has_news = match quiet_ticks {
            QUIET_TICKS => wakes.recv().ok().map(|()| true)?,
            _ => wakes.try_recv().is_ok(),
        };
        quiet_ticks = if has_news { 0 } else { quiet_ticks + 1 };
        let open_epoch = |it: &Arc<Channel>| it.timeline.completion(it.timeline.open_epoch());
        open.extend(lock(channels).iter().map(open_epoch));
        (end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)).then_some(())?;
        open.drain(..).for_each(|epoch| epoch.close());
    }
}
