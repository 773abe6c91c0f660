//! Tries PM4 on a GPU before any user's launch depends on it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use hsa_aql::pm4::Chip;

use super::form::{Form, Pm4Target};
use super::{Recording, ReplayForm};
use crate::agents::Agent;
use crate::dispatch::{Queue, QueueOptions, Submit};
use crate::hsa::{Wait, lock, log};
use crate::pools::{Allocator, Buffer, Placement};
use crate::{Error, Result};

const DEADLINE: Duration = Duration::from_secs(5);
/// 16 workgroups of a copy, so that each die has some.
const WORDS: usize = 16 << 10;
/// Each copy shifts the words by more than a workgroup's share, and so reads what another wrote.
const SHIFT: usize = 1028;
const ROUNDS: u32 = 3;

/// By the GPU's name, which unlike its handle outlasts the runtime.
static VERDICTS: Mutex<BTreeMap<String, Result<(), String>>> = Mutex::new(BTreeMap::new());

/// Fails, with the reason, unless PM4 gives the results of AQL on `gpu`.
pub(super) fn once(gpu: &Agent, chip: Chip) -> Result<(), String> {
    if let Some(known) = lock(&VERDICTS).get(&gpu.to_string()) {
        return known.clone();
    }
    let verdict = match forms_agree(gpu, chip) {
        Ok(true) => Ok(()),
        Ok(false) => Err("its results differ from AQL's".into()),
        Err(error @ (Error::Timeout { .. } | Error::Failed { .. })) => Err(error.to_string()),
        // A shortage of memory or of queues says nothing about PM4.
        Err(error) => return Err(error.to_string()),
    };
    if let Err(reason) = &verdict {
        log!(WARN, "recordings on {gpu} replay as AQL, since PM4 has failed its check: {reason}");
    }
    lock(&VERDICTS).entry(gpu.to_string()).or_insert(verdict).clone()
}

fn forms_agree(gpu: &Agent, chip: Chip) -> Result<bool> {
    let (allocator, wait) = (Allocator::new(gpu)?.with_timeout(DEADLINE), Wait::from(DEADLINE));
    let options = QueueOptions::new().slots(64).timeout(DEADLINE).never_in_debug_mode();
    let mut queue = Queue::new(gpu, &options)?;
    queue.set_label("the check of PM4");
    let (mut here, mut there) = (allocator.zeros(WORDS)?, allocator.zeros(WORDS)?);
    let mut recording = Recording::new(&allocator)?;
    recording.copy(&mut here, &allocator.upload(&Vec::from_iter(0..WORDS as u32))?)?;
    record_chain(&mut recording, &mut here, &mut there)?;
    let host = allocator.placed(Placement::host())?;
    let mut results = Vec::new();
    // PM4 goes first, or commands that did nothing would inherit AQL's results.
    for form in [Form::unchecked(Pm4Target::new(&allocator, chip)?), Form::new(ReplayForm::Aql)] {
        let is_pm4 = form.known_target().is_some();
        recording.encoding.set_form(form);
        // The second replay starts from the counters that the first has left.
        for _ in 0..2 {
            // SAFETY: the steps are the library's own, and nothing borrows their buffers.
            unsafe { queue.replay(&mut recording) }?;
        }
        queue.wait(wait)?;
        // With no built-in kernels, or under a trace, AQL would be compared with itself.
        if is_pm4 && let Some(reason) = recording.why_aql(0)? {
            let reason = reason.to_string();
            return Err(Error::Unsupported { feature: "the check just now", reason });
        }
        results.push(host.copy_of(&here)?.to_vec()?);
    }
    Ok(results[0] == results[1])
}

/// Each step needs the results of the one before, and finds older ones in its caches.
fn record_chain(to: &mut Recording, here: &mut Buffer<u32>, there: &mut Buffer<u32>) -> Result<()> {
    for round in 0..ROUNDS {
        to.fill(there, round)?;
        to.copy(&mut there.slice_mut(SHIFT..)?, &here.slice(..WORDS - SHIFT)?)?;
        to.copy(&mut there.slice_mut(..1)?, &[!round])?;
        to.copy(here, &*there)?;
    }
    Ok(())
}
