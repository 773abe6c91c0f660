//! Reads the code objects that a GPU could run from each bundle of a file, on several threads.

use std::num::NonZero;
use std::sync::Mutex;
use std::{panic, thread};

use crate::Result;
use crate::agents::Target;
use crate::dispatch::code_object::{
    Decoder, Image, KernelRole, StoredBundle, UnverifiedBundle, is_unknown, malformed,
};
use crate::dispatch::{BundleEntry, CodeFile, CodeObject};
use crate::hsa::lock;

/// The first version of code objects whose refusal lets the next best entry take its place.
pub(super) const REFUSED_BY_OLD_ROCR: u8 = 6;
/// Each thread holds a whole decompressed bundle, and the decoder's window.
const MOST_THREADS: usize = 8;
/// Decompressing this much takes a hundred times as long as starting a thread.
const BYTES_PER_THREAD: u64 = 4 << 20;

/// What one bundle has for a GPU.
pub(super) struct Offer {
    /// Best first.
    pub(super) candidates: Vec<Candidate>,
    /// The targets of all its entries, if it has no candidate.
    pub(super) targets: Vec<String>,
    /// The bundle, if its digest is left to be checked when it is loaded.
    pub(super) unverified: Option<UnverifiedBundle>,
}

pub(super) enum Candidate {
    Code(CodeObject, Image),
    /// Its name promises more than it holds, so the next candidate may serve.
    Misnamed(crate::Error),
    Unreadable(crate::Error),
}

/// Whether loading `code` does nothing that a program could see before it looks up a kernel or a
/// variable there.
pub(super) fn can_wait(code: &CodeObject) -> bool {
    code.externals().is_empty()
        && code.kernel_entries().iter().all(|kernel| kernel.role == KernelRole::Normal)
        && !code.variables().iter().any(|variable| variable.is_managed)
}

/// An offer for each bundle, in the file's order. The list may end early, after an error.
pub(super) fn survey(file: &CodeFile<'_>, gpu: &Target) -> Vec<Result<Offer>> {
    let mut rest = file.stored_bundles(Some(gpu));
    // Bundles that are still compressed take no memory, so all of those can be found first.
    let (mut first, mut bytes) = (Vec::new(), 0);
    while (first.len() < 2 || bytes > 0)
        && let Some(stored) = rest.next()
    {
        bytes += stored.as_ref().map_or(0, StoredBundle::bytes_to_unpack);
        first.push(stored);
    }
    let may_verify_later = first.len() > 1;
    let threads = match first.len().min((bytes / BYTES_PER_THREAD) as usize).min(MOST_THREADS) {
        0 | 1 => 1,
        wanted => wanted.min(thread::available_parallelism().map_or(1, NonZero::get)),
    };

    let left = Mutex::new(Some(first.into_iter().chain(rest).enumerate()));
    let work = || {
        let (mut decoder, mut offers) = (Decoder::default(), Vec::new());
        let next = || lock(&left).as_mut()?.next();
        while let Some((index, stored)) = next() {
            let offer = stored.and_then(|it| offer(file, it, gpu, &mut decoder, may_verify_later));
            lock(&left).take_if(|_| offer.is_err());
            offers.push((index, offer));
        }
        offers
    };
    let mut offers = thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let start = |_| thread::Builder::new().name("hsa-unpack".into()).spawn_scoped(scope, work);
        let helpers = Vec::from_iter((1..threads).flat_map(start));
        let mut offers = work();
        for helper in helpers {
            offers.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        offers
    });
    offers.sort_by_key(|&(index, _)| index);
    offers.into_iter().map(|(_, offer)| offer).collect()
}

fn offer(
    file: &CodeFile<'_>,
    stored: StoredBundle<'_>,
    gpu: &Target,
    decoder: &mut Decoder,
    may_verify_later: bool,
) -> Result<Offer> {
    let kept = stored.keep_unverified(file).filter(|_| may_verify_later);
    let bundle = stored.unpack(decoder)?;
    // ROCr may know a processor that this library has no name for.
    let unknown = bundle.entries().filter(|entry| entry.target().is_some_and(is_unknown));
    let entries = bundle.entries_for(gpu).into_iter().chain(unknown);
    let candidates = candidates(file, entries, gpu);
    let unverified = kept
        .filter(|_| matches!(candidates.first(), Some(Candidate::Code(code, _)) if can_wait(code)));
    if unverified.is_none() {
        bundle.verify()?;
    }
    let name = |entry: BundleEntry<'_>| entry.target().map_or(entry.id().into(), Target::to_string);
    let targets = bundle.entries().filter(|_| candidates.is_empty()).map(name).collect();
    Ok(Offer { candidates, targets, unverified })
}

/// Copies at most two code objects: the best, and one of an older version in case ROCr refuses that.
fn candidates<'a>(
    file: &CodeFile<'_>,
    entries: impl Iterator<Item = BundleEntry<'a>>,
    gpu: &Target,
) -> Vec<Candidate> {
    let (mut candidates, mut has_new_version) = (Vec::new(), false);
    for entry in entries {
        let is_new = entry.version().is_some_and(|version| version >= REFUSED_BY_OLD_ROCR);
        if is_new && has_new_version {
            continue;
        }
        candidates.push(candidate(file, entry, gpu));
        match candidates.last() {
            Some(Candidate::Code(..)) if is_new => has_new_version = true,
            Some(Candidate::Code(..)) => break,
            _ => {}
        }
    }
    candidates
}

fn candidate(file: &CodeFile<'_>, entry: BundleEntry<'_>, gpu: &Target) -> Candidate {
    match file.keep(entry.bytes()) {
        // Old bundles leave a target's features out of its name.
        Ok((code, _)) if !gpu.runs(code.target()) && !is_unknown(code.target()) => {
            let (id, target) = (entry.id(), code.target().to_string());
            let problem = format_args!("the entry {id:?} holds code for {target:?}");
            Candidate::Misnamed(malformed(problem).into())
        }
        Ok((code, image)) => Candidate::Code(code, image),
        Err(error) => Candidate::Unreadable(error),
    }
}
