//! Loads the code object of each bundle that suits a GPU best.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Externals;
use super::executable::Executable;
use crate::agents::{Agent, Target};
use crate::dispatch::code_object::{malformed, unsupported};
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
    'bundles: for bundle in file.bundles() {
        let bundle = bundle?;
        let mut refusal = None;
        for entry in bundle.entries_for(&target) {
            // SAFETY: the caller's promise.
            match unsafe { load_entry(gpu, &target, file, entry, externals, timeout) } {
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
    target: &Target,
    file: &CodeFile<'_>,
    entry: BundleEntry<'_>,
    externals: &Externals,
    timeout: Option<Duration>,
) -> Result<(CodeObject, Executable)> {
    let code = entry.parse()?;
    if !target.runs(code.target()) {
        let (id, target) = (entry.id(), code.target().to_string());
        return Err(malformed(format_args!("the entry {id:?} holds code for {target:?}")).into());
    }
    let mut kernels = code.kernels().iter();
    if let Some(odd) = kernels.find(|it| !matches!(&*it.kind, "normal" | "init" | "fini")) {
        let (name, kind) = (&odd.name, &odd.kind);
        return Err(unsupported(format_args!("the kernel {name:?} is of the kind {kind:?}")).into());
    }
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

/// The target has been checked, so these refusals of version 6 mean that ROCr predates it.
fn explain(error: Error, code: &CodeObject) -> Error {
    match error {
        Error::Call {
            status:
                status @ (Status::INVALID_CODE_OBJECT
                | Status::INVALID_ISA_NAME
                | Status::INCOMPATIBLE_ARGUMENTS),
            ..
        } if code.version() >= 6 => {
            let (version, target) = (code.version(), code.target().to_string());
            CodeObjectError::RuntimeTooOld { version, target, status }.into()
        }
        other => other,
    }
}
