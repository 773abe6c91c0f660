//! Offers ROCr every code object of a GPU's processor, or of a generic one, and has the library
//! load those that ROCr takes.

use std::collections::{BTreeSet, HashSet};
use std::ffi::c_void;
use std::path::Path;
use std::{fs, ptr};

use anyhow::{Context, Result, ensure};
use hsa::sys::*;
use hsa::{BundleEntry, CodeFile, CodeFormat, Gpu, Grid, RawArguments, Runtime, Submit};

use super::listing::Library;

#[derive(Default)]
struct Counts {
    objects: usize,
    kernels: usize,
    refused: usize,
}

/// Runs on a simulated machine. `listing` is the libraries as JSON.
pub fn run(listing: &Path) -> Result<()> {
    let libraries: Vec<Library> = serde_json::from_slice(&fs::read(listing)?)?;
    let (mut processors, mut all_refused) = (HashSet::new(), 0);
    for gpu in Runtime::open()?.gpus()? {
        let processor = gpu.name()?;
        if !processors.insert(processor.clone()) {
            continue;
        }
        for Library { path, files, .. } in &libraries {
            let mut counts = Counts::default();
            for (file, _) in
                files.iter().filter(|(_, all)| all.iter().any(|it| may_suit(it, &processor)))
            {
                if let Err(error) = check_file(&gpu, file, &mut counts) {
                    println!("REFUSED: {file:?} on {processor}: {error:#}");
                    counts.refused += 1;
                }
            }
            let Counts { objects, kernels, refused } = counts;
            println!(
                "{path:?} on {processor}: {objects} code objects, {kernels} kernels, {refused} refused"
            );
            all_refused += refused;
        }
    }
    ensure!(all_refused == 0, "{all_refused} files were refused");
    Ok(())
}

fn may_suit(code: &str, gpu: &str) -> bool {
    code == gpu || code.ends_with("generic")
}

fn check_file(gpu: &Gpu, path: &Path, counts: &mut Counts) -> Result<()> {
    // SAFETY: nothing writes to the libraries during a proof.
    let (file, mut units) = (unsafe { CodeFile::open(path) }?, 0);
    let processor = gpu.name()?;
    let is_offered = |entry: &BundleEntry<'_>| {
        entry.target().is_some_and(|it| may_suit(it.processor(), &processor))
    };
    for bundle in file.bundles() {
        let before = counts.objects;
        for entry in bundle?.entries().filter(is_offered) {
            if let Some(symbols) = kernels_by_rocr(gpu, entry.bytes()) {
                check_object(gpu, entry.bytes(), &symbols).with_context(|| format!("{entry:?}"))?;
                counts.objects += 1;
                counts.kernels += symbols.len();
            }
        }
        units += usize::from(counts.objects > before);
    }
    if units > 0 && file.format() != CodeFormat::CodeObject {
        // SAFETY: it is a compiler's output.
        let loaded = unsafe { gpu.load_file(path) }?.code().len();
        ensure!(loaded == units, "{loaded} of its {units} translation units were loaded");
    }
    Ok(())
}

/// Finds each kernel by its name, and has a launch of it pass the checks. Nothing runs.
fn check_object(gpu: &Gpu, bytes: &[u8], symbols: &BTreeSet<String>) -> Result<()> {
    // SAFETY: it is a compiler's output.
    let module = unsafe { gpu.load(bytes) }?;
    let (mut found, mut recording) = (BTreeSet::new(), gpu.recording()?);
    for info in module.code()[0].kernels() {
        let kernel = module.kernel(&info.name)?;
        let workgroup = info.required_workgroup.unwrap_or([info.max_workgroup_size, 1, 1]);
        let grid = Grid::groups(1, workgroup.map(|size| size as usize));
        // SAFETY: the recording is never replayed.
        unsafe { recording.launch(&kernel, grid, RawArguments(&vec![0; info.explicit_size()])) }?;
        found.insert(kernel.info().symbol.clone());
    }
    let missing = Vec::from_iter(symbols.difference(&found));
    ensure!(missing.is_empty(), "these kernels are not found: {missing:?}");
    Ok(())
}

/// The symbols of the kernels, if ROCr loads the code object.
fn kernels_by_rocr(gpu: &Gpu, bytes: &[u8]) -> Option<BTreeSet<String>> {
    type Found<'a> = (&'a Gpu, BTreeSet<String>);
    unsafe extern "C" fn visit(
        _: hsa_executable_t,
        _: hsa_agent_t,
        symbol: hsa_executable_symbol_t,
        found: *mut c_void,
    ) -> hsa_status_t {
        // SAFETY: `found` is the pair below, and each output has its attribute's size.
        unsafe {
            let (gpu, names) = &mut *found.cast::<Found<'_>>();
            let get = |attribute, to| {
                gpu.instance().api().hsa_executable_symbol_get_info(symbol, attribute, to)
            };
            let (mut kind, mut length) = (HSA_SYMBOL_KIND_VARIABLE, 0u32);
            get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE, (&raw mut kind).cast());
            get(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, (&raw mut length).cast());
            let mut name = vec![0u8; length as usize + 1];
            get(HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.as_mut_ptr().cast());
            if kind == HSA_SYMBOL_KIND_KERNEL {
                names.insert(String::from_utf8_lossy(&name[..length as usize]).into());
            }
        }
        HSA_STATUS_SUCCESS
    }

    let (api, rounding) = (gpu.instance().api(), HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
    let (mut reader, mut executable) = Default::default();
    let mut found: Found<'_> = (gpu, BTreeSet::new());
    // SAFETY: the bytes are a compiler's output, and outlive both handles.
    unsafe {
        let made = [
            api.hsa_code_object_reader_create_from_memory(
                bytes.as_ptr().cast(),
                bytes.len(),
                &mut reader,
            ),
            api.hsa_executable_create_alt(HSA_PROFILE_BASE, rounding, ptr::null(), &mut executable),
        ];
        assert_eq!(made, [HSA_STATUS_SUCCESS; 2], "ROCr cannot begin a load");
        let loaded = api.hsa_executable_load_agent_code_object(
            executable,
            gpu.raw(),
            reader,
            ptr::null(),
            ptr::null_mut(),
        );
        if loaded == HSA_STATUS_SUCCESS {
            let listed = api.hsa_executable_iterate_agent_symbols(
                executable,
                gpu.raw(),
                Some(visit),
                (&raw mut found).cast(),
            );
            assert_eq!(listed, HSA_STATUS_SUCCESS, "ROCr cannot list what it has loaded");
        }
        api.hsa_executable_destroy(executable);
        api.hsa_code_object_reader_destroy(reader);
        (loaded == HSA_STATUS_SUCCESS).then_some(found.1)
    }
}
