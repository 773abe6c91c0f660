//! Closes the epochs that streams leave open.
//!
//! The GPU reports only closed epochs. Until then a hardware queue that has run dry looks busy, and
//! a stream's finished work would be lost with another stream's trap. So a thread closes an epoch
//! that has had no launch for a tick, or has stayed open for long. A burst of launches gains no packet.

use std::convert::Infallible;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::channel::Channel;
use crate::dispatch::service_thread::ServiceThread;
use crate::hsa::lock;
use crate::sync::Timeline;

const TICK: Duration = Duration::from_millis(10);
/// The thread sleeps after so many ticks with no new epoch. Waking it takes a system call.
const QUIET_TICKS: u32 = 10;
/// An epoch that keeps getting launches is closed after so many ticks.
const LONGEST_TICKS: u32 = 50;

pub(super) type Channels = Arc<Mutex<Vec<Arc<Channel>>>>;

/// The senders come before the thread, which ends when they are dropped.
pub(super) struct Closer {
    wake: SyncSender<()>,
    /// Whether a notice is on its way. Even a send that finds the channel full costs a fence.
    is_woken: Arc<AtomicBool>,
    _alive: Sender<Infallible>,
    _thread: ServiceThread,
}

impl Closer {
    /// Without a thread, epochs close only when they are full or awaited.
    pub(super) fn start(channels: Channels) -> Option<Self> {
        let ((wake, wakes), (_alive, end)) = (mpsc::sync_channel(1), mpsc::channel());
        let is_woken = Arc::<AtomicBool>::default();
        let flag = is_woken.clone();
        let run = move || _ = run(&channels, (&wakes, &flag), &end);
        let _thread = ServiceThread::spawn("hsa-streams", run).ok()?;
        let closer = Self { wake, is_woken, _alive, _thread };
        closer.wake();
        Some(closer)
    }

    /// Says that an epoch has been used.
    #[inline]
    pub(super) fn wake(&self) {
        // A notice that is left out is no loss: the thread looks for many ticks after the last one.
        if !self.is_woken.load(Ordering::Relaxed) {
            self.is_woken.store(true, Ordering::Relaxed);
            let _ = self.wake.try_send(());
        }
    }
}

/// Returns `None` once the [`Closer`] is dropped.
fn run(
    channels: &Channels,
    (wakes, is_woken): (&Receiver<()>, &AtomicBool),
    end: &Receiver<Infallible>,
) -> Option<()> {
    let (mut watched, mut quiet_ticks) = (Vec::<Watched>::new(), QUIET_TICKS);
    loop {
        let has_news = match quiet_ticks {
            QUIET_TICKS => wakes.recv().ok().map(|()| true)?,
            _ => wakes.try_recv().is_ok(),
        };
        if has_news {
            is_woken.store(false, Ordering::Relaxed);
        }
        let earlier = mem::take(&mut watched);
        watched.extend(lock(channels).iter().map(|it| Watched::of(&it.timeline, &earlier)));
        drop(earlier);
        (end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)).then_some(())?;
        watched.retain(|epoch| !epoch.close_if_due());
        quiet_ticks = if has_news || !watched.is_empty() { 0 } else { quiet_ticks + 1 };
    }
}

/// A timeline's open epoch, at the start of a tick.
struct Watched {
    timeline: Arc<Timeline>,
    epoch: u64,
    launches: u64,
    ticks: u32,
}

impl Watched {
    fn of(timeline: &Arc<Timeline>, earlier: &[Self]) -> Self {
        let (epoch, launches) = (timeline.open_epoch(), timeline.launches());
        let same =
            earlier.iter().find(|it| Arc::ptr_eq(&it.timeline, timeline) && it.epoch == epoch);
        Self {
            timeline: timeline.clone(),
            epoch,
            launches,
            ticks: same.map_or(1, |it| it.ticks + 1),
        }
    }

    /// Returns `false` if the queue is busy, and must be looked at again.
    fn close_if_due(&self) -> bool {
        let is_due = self.timeline.launches() == self.launches || self.ticks >= LONGEST_TICKS;
        if is_due {
            self.timeline.completion(self.epoch).close();
        }
        is_due
    }
}
