//! Loads the code object of each bundle that suits a GPU best.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Externals;
use super::executable::Executable;
use crate::agents::{Agent, Target};
use crate::dispatch::code_object::{is_unknown, malformed};
use crate::dispatch::{BundleEntry, CodeFile, CodeObject, CodeObjectError};
use crate::hsa::Status;
use crate::{Error, Result};

/// Returns at least one code object.
///
/// # Safety
///
/// As for [`Module::load`](crate::Module::load).
pub(super) unsafe fn load(
    gpu: &Agent,
    file: &CodeFile<'_>,
    externals: &Externals,
    timeout: Option<Duration>,
) -> Result<Vec<(CodeObject, Executable)>> {
    let target = gpu.target()?.unwrap_or_else(|| Target::parse("no known target"));
    let (mut loaded, mut found) = (Vec::new(), BTreeSet::new());
    'bundles: for bundle in file.bundles_for(&target) {
        let bundle = bundle?;
        let mut refusal = None;
        // ROCr may know a processor that this library has no name for.
        let unknown = bundle.entries().filter(|entry| entry.target().is_some_and(is_unknown));
        for entry in bundle.entries_for(&target).into_iter().chain(unknown) {
            let outcome = match entry.parse() {
                // Old bundles leave a target's features out of its name.
                Ok(code) if !target.runs(code.target()) && !is_unknown(code.target()) => {
                    let (id, target) = (entry.id(), code.target().to_string());
                    let error =
                        malformed(format_args!("the entry {id:?} holds code for {target:?}"));
                    refusal = refusal.or(Some(error.into()));
                    continue;
                }
                // SAFETY: the caller's promise.
                code => code.and_then(|code| unsafe {
                    load_entry(gpu, file, entry, code, externals, timeout)
                }),
            };
            match outcome {
                Ok(unit) => {
                    loaded.push(unit);
                    continue 'bundles;
                }
                // The next best entry may have a version that both ROCr and this library know.
                Err(error) if is_of_unknown_version(&error) => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        refusal.map_or(Ok(()), Err)?;
        let name =
            |entry: BundleEntry<'_>| entry.target().map_or(entry.id().into(), Target::to_string);
        found.extend(bundle.entries().map(name));
    }
    if loaded.is_empty() {
        let generic = target.generic_processor().map(|generic| format!(" or {generic}"));
        let needed = format!("{target}{}", generic.unwrap_or_default());
        let (agent, found) = (gpu.to_string(), Vec::from_iter(found));
        return Err(CodeObjectError::WrongTarget { agent, found, needed }.into());
    }
    Ok(loaded)
}

/// # Safety
///
/// As for [`load`].
unsafe fn load_entry(
    gpu: &Agent,
    file: &CodeFile<'_>,
    entry: BundleEntry<'_>,
    code: CodeObject,
    externals: &Externals,
    timeout: Option<Duration>,
) -> Result<(CodeObject, Executable)> {
    externals.check_against(&code)?;
    // SAFETY: the bytes are in bounds, and the caller vouches for the rest.
    let loaded =
        unsafe { Executable::load(gpu, file.keep(entry.bytes(), &code)?, externals, timeout) };
    let executable = loaded.map_err(|error| explain(error, &code))?;
    Ok((code, executable))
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
        } if code.version() >= 6 && !is_unknown(code.target()) => {
            let (version, target) = (code.version(), code.target().to_string());
            CodeObjectError::RuntimeTooOld { version, target, status }.into()
        }
        other => other,
    }
}
