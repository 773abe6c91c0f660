//! Chooses the code object of each bundle that suits a GPU best, and loads those that cannot wait.

use std::collections::BTreeSet;

use super::Externals;
use super::survey::{Candidate, Offer, REFUSED_BY_OLD_ROCR, can_wait, survey};
use super::unit::{Source, Unit};
use crate::agents::Target;
use crate::dispatch::code_object::is_unknown;
use crate::dispatch::{CodeFile, CodeObject, CodeObjectError};
use crate::hsa::Status;
use crate::pools::Allocator;
use crate::{Error, Result};

/// Every ROCr that this library runs on loads code objects up to this version.
const UNIVERSAL_VERSION: u8 = 4;

/// Returns at least one code object.
///
/// # Safety
///
/// As for [`Module::load`](crate::Module::load).
pub(super) unsafe fn load(
    allocator: &Allocator,
    file: &CodeFile<'_>,
    externals: &Externals,
) -> Result<Vec<(CodeObject, Unit)>> {
    let gpu = allocator.agent();
    let target = gpu.target()?.unwrap_or_else(|| Target::parse("no known target"));
    let offers = survey(file, &target);
    let (mut chosen, mut found, has_many) = (Vec::new(), BTreeSet::new(), offers.len() > 1);
    // The versions and targets that ROCr has been seen to load.
    let mut accepted = Vec::new();
    'bundles: for offer in offers {
        let (Offer { candidates, targets, unverified }, mut refusal) = (offer?, None);
        for candidate in candidates {
            let outcome = match candidate {
                Candidate::Misnamed(error) => {
                    refusal = refusal.or(Some(error));
                    continue;
                }
                Candidate::Unreadable(error) => Err(error),
                Candidate::Code(code, image) => {
                    externals.check_against(&code)?;
                    let source = Source { image, unverified: unverified.clone() };
                    let kind = (code.version(), code.target().clone());
                    let is_loadable = kind.0 <= UNIVERSAL_VERSION && !is_unknown(&kind.1)
                        || accepted.contains(&kind);
                    // SAFETY: the caller's promise, and code that can wait has no externals.
                    let unit = unsafe {
                        match has_many && is_loadable && can_wait(&code) {
                            true => Ok(Unit::deferred(source)),
                            false => source.load(allocator, externals).map(Unit::loaded),
                        }
                    };
                    accepted.extend((unit.is_ok() && !is_loadable).then_some(kind));
                    unit.map_err(|error| explain(error, &code)).map(|unit| (code, unit))
                }
            };
            match outcome {
                Ok(unit) => {
                    chosen.push(unit);
                    continue 'bundles;
                }
                // The next best entry may have a version that both ROCr and this library know.
                Err(error) if is_of_unknown_version(&error) => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        refusal.map_or(Ok(()), Err)?;
        found.extend(targets);
    }
    if chosen.is_empty() {
        let generic = target.generic_processor().map(|generic| format!(" or {generic}"));
        let needed = format!("{target}{}", generic.unwrap_or_default());
        let (agent, found) = (gpu.to_string(), Vec::from_iter(found));
        return Err(CodeObjectError::WrongTarget { agent, found, needed }.into());
    }
    Ok(chosen)
}

fn is_of_unknown_version(error: &Error) -> bool {
    use CodeObjectError::{RuntimeTooOld, Unsupported};
    matches!(error, Error::CodeObject(RuntimeTooOld { .. } | Unsupported { .. }))
}

/// A known target has been checked, so these refusals of version 6 mean that ROCr predates it.
fn explain(error: Error, code: &CodeObject) -> Error {
    match error {
        Error::Call {
            status:
                status @ (Status::INVALID_CODE_OBJECT
                | Status::INVALID_ISA_NAME
                | Status::INCOMPATIBLE_ARGUMENTS),
            ..
        } if code.version() >= REFUSED_BY_OLD_ROCR && !is_unknown(code.target()) => {
            let (version, target) = (code.version(), code.target().to_string());
            CodeObjectError::RuntimeTooOld { version, target, status }.into()
        }
        other => other,
    }
}
