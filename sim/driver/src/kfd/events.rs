//! Events, on which the client's threads sleep until an interrupt.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::abi;
use crate::chance::Chance;
use crate::memory::{Memory, Object};
use crate::{Errno, unpoisoned};

/// A signal event's id is also its slot in the mailbox page. The kernel keeps id 0 for itself.
const SIGNAL_IDS: Range<u32> = 1..4096;
const OTHER_IDS: Range<u32> = 1 << 30..u32::MAX;
const EMPTY_MAILBOX: u64 = u64::MAX;

pub struct Events(Mutex<Table>);

#[derive(Default)]
struct Table {
    chance: Chance,
    events: BTreeMap<u32, Event>,
    mailboxes: Option<Arc<Object>>,
    waiters: HashMap<u64, Waiter>,
    next_waiter: u64,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    /// Set while nobody was waiting, or never reset.
    signalled: bool,
    /// How often it has been set, from 1, so that a waiter can tell that it missed one.
    age: u64,
    payload: [u64; 4],
}

struct Waiter {
    /// Each event's id, and whether it has fired.
    events: Vec<(u32, bool)>,
    lost_an_event: bool,
    wake: Arc<Condvar>,
}

impl Events {
    pub fn new(chance: Chance) -> Self {
        Self(Mutex::new(Table { chance, ..Table::default() }))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        unpoisoned(self.0.lock())
    }

    pub fn create(&self, request: &mut abi::CreateEvent, memory: &Memory) -> Result<(), Errno> {
        let mut table = self.table();
        if request.page_offset != 0 {
            let size = u64::from(SIGNAL_IDS.end) * 8;
            let page = memory.object(request.page_offset).filter(|page| page.size() >= size);
            table.mailboxes = Some(page.ok_or(libc::EINVAL)?.clone());
        }
        let is_signal = matches!(request.kind, abi::EVENT_SIGNAL | abi::EVENT_DEBUG);
        let ids = if is_signal { SIGNAL_IDS } else { OTHER_IDS };
        let mut taken = table.events.range(ids.clone()).map(|(&id, _)| id);
        request.id = ids.into_iter().find(|&id| taken.next() != Some(id)).ok_or(libc::ENOSPC)?;
        (request.slot, request.trigger_data) = (request.id, request.id);
        request.page_offset =
            table.mailboxes.as_ref().filter(|_| is_signal).map_or(0, |page| page.offset());
        table.take_mail(request.id);
        let event = Event {
            kind: request.kind,
            auto_reset: request.auto_reset != 0,
            signalled: false,
            age: 1,
            payload: [0; 4],
        };
        table.events.insert(request.id, event);
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut table = self.table();
        table.events.remove(&id).ok_or(libc::EINVAL)?;
        for waiter in table
            .waiters
            .values_mut()
            .filter(|waiter| waiter.events.iter().any(|event| event.0 == id))
        {
            waiter.lost_an_event = true;
            waiter.wake.notify_one();
        }
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        SIGNAL_IDS.contains(&id).then(|| self.table().fire(id)).flatten().ok_or(libc::EINVAL)
    }

    /// The event of a fault or a reset cannot be cleared.
    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        let mut table = self.table();
        let event = table.events.get_mut(&id).filter(|event| event.kind == abi::EVENT_SIGNAL);
        event.ok_or(libc::EINVAL)?.signalled = false;
        Ok(())
    }

    /// An interrupt from a GPU. Its id is a hint: only an event with mail fires.
    pub fn interrupt(&self, hint: u32) {
        let mut table = self.table();
        if table.take_mail(hint) {
            table.fire(hint);
            return;
        }
        let ids: Vec<u32> = table.events.range(SIGNAL_IDS).map(|(&id, _)| id).collect();
        for id in ids {
            if table.take_mail(id) {
                table.fire(id);
            }
        }
    }

    /// Fires every event of this kind, to report a memory fault or a reset.
    pub fn broadcast(&self, kind: u32, payload: [u64; 4]) {
        let mut table = self.table();
        let listeners = table.events.iter_mut().filter(|(_, event)| event.kind == kind);
        let deliver = |(&id, event): (&u32, &mut Event)| {
            event.payload = payload;
            id
        };
        for id in listeners.map(deliver).collect::<Vec<_>>() {
            table.fire(id);
        }
    }

    pub fn wait(
        &self,
        entries: &mut [abi::EventData],
        request: &mut abi::WaitEvents,
    ) -> Result<(), Errno> {
        let mut table = self.table();
        let events = entries
            .iter()
            .map(|entry| Ok((entry.id, table.has_fired(entry)?)))
            .collect::<Result<_, Errno>>()?;
        let (key, wake) = (table.next_waiter, Arc::new(Condvar::new()));
        table.next_waiter += 1;
        table.waiters.insert(key, Waiter { events, lost_an_event: false, wake: wake.clone() });

        let needed = if request.wait_for_all != 0 { entries.len() } else { 1 };
        let pending = |table: &mut Table| {
            let waiter = &table.waiters[&key];
            !waiter.lost_an_event && waiter.events.iter().filter(|event| event.1).count() < needed
        };
        // The largest timeout means none, and 49 days is as good.
        let timeout = Duration::from_millis(request.timeout_ms.into());
        // An interrupt meant for an earlier use of a signal's event looks just like this.
        let is_exposed = needed == 1 && entries.iter().any(|entry| SIGNAL_IDS.contains(&entry.id));
        let early = table.chance.early_wake().filter(|&early| is_exposed && early < timeout);
        let (mut table, outcome) =
            unpoisoned(wake.wait_timeout_while(table, early.unwrap_or(timeout), pending));
        let timed_out = outcome.timed_out() && early.is_none();
        let waiter =
            table.waiters.remove(&key).filter(|waiter| !waiter.lost_an_event).ok_or(libc::EIO)?;

        request.result = if timed_out { abi::WAIT_TIMEOUT } else { abi::WAIT_COMPLETE };
        for (entry, (id, fired)) in entries.iter_mut().zip(waiter.events) {
            let event = &table.events[&id];
            match event.kind {
                _ if !fired || timed_out => {}
                abi::EVENT_SIGNAL if entry.payload[0] != 0 => entry.payload[0] = event.age,
                abi::EVENT_SIGNAL => {}
                _ => entry.payload = event.payload,
            }
        }
        Ok(())
    }
}

impl Table {
    /// Wakes every waiter of an event, if it exists.
    fn fire(&mut self, id: u32) -> Option<()> {
        let event = self.events.get_mut(&id)?;
        event.age += 1;
        event.signalled = true;
        for waiter in self.waiters.values_mut() {
            for (_, fired) in waiter.events.iter_mut().filter(|event| event.0 == id) {
                *fired = true;
                event.signalled = !event.auto_reset;
                waiter.wake.notify_one();
            }
        }
        Some(())
    }

    /// Whether a new waiter need not sleep. It says which age it last saw, or 0 if it keeps none.
    fn has_fired(&mut self, entry: &abi::EventData) -> Result<bool, Errno> {
        let event = self.events.get_mut(&entry.id).ok_or(libc::EINVAL)?;
        let last_age = entry.payload[0];
        let fired = event.signalled
            || (event.kind == abi::EVENT_SIGNAL && last_age != 0 && last_age != event.age);
        event.signalled &= !event.auto_reset;
        Ok(fired)
    }

    /// Empties an event's mailbox, and says whether a GPU had written to it.
    fn take_mail(&self, id: u32) -> bool {
        self.mailboxes.as_ref().filter(|_| SIGNAL_IDS.contains(&id)).is_some_and(|page| {
            // SAFETY: the page is mapped, and has an aligned slot for every signal id.
            let slot = unsafe { AtomicU64::from_ptr((page.host() as *mut u64).add(id as usize)) };
            slot.swap(EMPTY_MAILBOX, Ordering::AcqRel) != EMPTY_MAILBOX
        })
    }
}
