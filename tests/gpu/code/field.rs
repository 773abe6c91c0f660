//! Code as ROCm's libraries have it: hand-written metadata, large grids and kpack archives.

use std::{env, fs};

use hsa::error::{CodeObjectError, LaunchError};
use hsa::{Address, Arguments, Error, Grid, RawArguments, Submit};
use serde_json::{Value, json};

use super::rewrite::{kpack, split_library, with_kernels};
use super::{load, load_file, own_object};
use crate::child::Child;
use crate::rig::{LONG, Rig, gpu, one};

tests! {
    a_kernel_runs_however_little_its_metadata_says,
    a_kernel_with_no_size_at_all_takes_up_to_4_kib,
    contradictions_go_the_way_that_hip_takes,
    a_kernel_that_cannot_run_spares_the_others,
    version_3_runs_and_rocr_judges_an_unknown_processor,
    grids_pass_the_limits_that_rocr_reports,
    a_split_library_runs_from_its_archive,
    the_environment_replaces_the_archives,
    the_environment_puts_archives_first,
    a_destructor_that_cannot_start_fails_the_wait_for_the_gpu,
}

fn rig(kernels: Value) -> Rig {
    Rig { module: load(&with_kernels(&own_object(), kernels)).unwrap(), ..Rig::new() }
}

/// Has `store` write `value`, given its arguments and then this much padding.
fn store(rig: &mut Rig, value: u32, padding: usize) -> hsa::Result<u32> {
    let mut out = rig.zeros::<u32>(2);
    let words = [Address::from(out.as_ptr()).0, 1 | u64::from(value) << 32];
    let bytes = [bytemuck::bytes_of(&words), &vec![0xff; padding]].concat();
    rig.try_launch("store", one(), RawArguments(&bytes).using(&mut out))?;
    Ok(out.to_vec()?[1])
}

fn a_kernel_runs_however_little_its_metadata_says() {
    let arguments = json!([{".value_kind": "global_buffer"}, {".size": 4}, {".size": 4}]);
    for kernels in [
        json!([]),
        json!([{".name": "store"}]),
        json!([{".symbol": "store.kd", ".kernarg_segment_size": 24}]),
        json!([{".name": "store", ".args": arguments, ".kernarg_segment_size": 8}]),
        // The last argument is missing, and the first is of a kind that only bytes or a value fill.
        json!([{".name": "store", ".args": [{".value_kind": "image", ".size": 8}, {".size": 4}]}]),
        json!([{".name": "store", ".kind": "persistent", ".kernarg_segment_align": 3}]),
    ] {
        let mut rig = rig(kernels.clone());
        for padding in [0, 4, 5000] {
            assert_eq!(store(&mut rig, 7, padding).unwrap(), 7, "{kernels}");
        }
        assert_error!(rig.try_launch("store", one(), ()), Error::Launch { .. }, "not 0");
    }
}

/// The assembler leaves the size in a descriptor at 0 unless it is told.
fn a_kernel_with_no_size_at_all_takes_up_to_4_kib() {
    use object::LittleEndian as LE;
    use object::read::elf::{FileHeader, SectionHeader};
    let mut bytes = with_kernels(&own_object(), json!([]));
    let header = object::elf::FileHeader64::<LE>::parse(&*bytes).unwrap();
    let sections = header.sections(LE, &*bytes).unwrap();
    let (start, size) = sections.section_by_name(LE, b".rodata").unwrap().1.file_range(LE).unwrap();
    for descriptor in bytes[start as usize..][..size as usize].chunks_exact_mut(64) {
        descriptor[8..12].fill(0);
    }
    let mut rig = Rig { module: load(&bytes).unwrap(), ..Rig::new() };
    assert_eq!(rig.kernel("store").info().kernarg_size, 0);
    assert_eq!(store(&mut rig, 7, 4096 - 16).unwrap(), 7);
    // The arguments of `wide_sum` are a pointer, an index and 256 words.
    let (mut out, mut words) = (rig.zeros::<u32>(1), [1u32; 259]);
    let address = Address::from(out.as_ptr()).0;
    words[..3].copy_from_slice(&[address as u32, (address >> 32) as u32, 0]);
    rig.launch("wide_sum", one(), RawArguments(bytemuck::bytes_of(&words)).using(&mut out));
    assert_eq!(out.to_vec().unwrap(), [3]);
    assert_error!(store(&mut rig, 7, 4097 - 16), Error::Launch { .. }, "4096 bytes, not 4097");
}

fn contradictions_go_the_way_that_hip_takes() {
    let pointer = json!({".value_kind": "global_buffer"});
    let mut rig = rig(json!([{".name": "sum", ".args": [pointer, pointer, {".size": 4}],
        ".max_flat_workgroup_size": 64, ".reqd_workgroup_size": [256, 1, 1],
        ".group_segment_fixed_size": 0}]));
    let (values, mut total) = (rig.gpu.upload(&[3u32; 500]).unwrap(), rig.zeros::<u32>(1));
    rig.launch("sum", Grid::groups(2, 256), (&mut total, &values, 500u32));
    assert_eq!(total.to_vec().unwrap(), [1500]);
}

fn a_kernel_that_cannot_run_spares_the_others() {
    let mut rig = rig(json!([{".name": "nothing", ".kernarg_segment_align": 8192}]));
    assert_error!(
        rig.try_launch("nothing", one(), ()),
        Error::Launch { problem, .. } if matches!(**problem, LaunchError::Unsupported { .. }),
        "aligned to 8192 bytes"
    );
    assert_eq!(store(&mut rig, 7, 0).unwrap(), 7);
}

fn version_3_runs_and_rocr_judges_an_unknown_processor() {
    const ABI_VERSION: usize = 8;
    const FLAGS: usize = 48;
    let (mut bytes, target) =
        (with_kernels(&own_object(), json!([])), gpu().target().unwrap().unwrap());
    bytes[ABI_VERSION] = 1;
    bytes[FLAGS + 1] =
        u8::from(target.xnack() == Some(true)) | u8::from(target.sramecc() == Some(true)) << 1;
    let mut rig = Rig { module: load(&bytes).unwrap(), ..Rig::new() };
    assert_eq!((rig.module.code()[0].version(), store(&mut rig, 7, 0).unwrap()), (3, 7));
    bytes[FLAGS] = 0xfe;
    assert_error!(load(&bytes), Error::Call { .. }, "hsa_executable_load_agent_code_object");
}

fn grids_pass_the_limits_that_rocr_reports() {
    let mut rig = Rig::new();
    for (count, size) in [([1, 4097, 1], [1, 16, 1]), ([1, 1, 1025], [1, 1, 64])] {
        let mut out = rig.zeros::<u32>(17);
        rig.launch("hidden", Grid::groups(count, size), (&mut out,));
        assert_eq!(out.to_vec().unwrap()[..3], count.map(|it| it as u32));
    }
    // These would run for too long.
    let (kernel, mut recording) = (rig.kernel("nothing"), rig.gpu.recording().unwrap());
    for grid in [Grid::items(u32::MAX as usize), Grid::groups([1 << 16; 3], [4, 4, 4])] {
        // SAFETY: a recording runs nothing.
        unsafe { recording.launch(&kernel, grid, ()) }.unwrap();
    }
}

fn a_split_library_runs_from_its_archive() {
    let (folder, processor) = (tempfile::tempdir().unwrap(), gpu().name().unwrap());
    let [library, archive] =
        ["libone.so".into(), format!("one_{processor}.kpack")].map(|it| folder.path().join(it));
    fs::write(&library, split_library("lib/libone.so", &["one_@GFXARCH@.kpack"])).unwrap();
    assert_error!(
        load_file(&library),
        Error::CodeObject(CodeObjectError::NoArchive { .. }),
        format!("one_{processor}.kpack")
    );
    let code = own_object();
    let units = ["lib/libone.so#0", "lib/libone.so#1", "lib/libtwo.so#0"];
    fs::write(&archive, kpack(&units.map(|key| (key, &*processor, &*code)), true)).unwrap();
    for (path, units) in [(library, 2), (archive, 3)] {
        let mut rig = Rig { module: load_file(path).unwrap(), ..Rig::new() };
        assert_eq!((rig.module.code().len(), store(&mut rig, 9, 0).unwrap()), (units, 9));
    }
}

/// Whether each loaded unit has metadata. The library's own archive has two units that do, and
/// `other.kpack` has the first unit with none.
fn units() -> Vec<bool> {
    let (folder, processor) = (tempfile::tempdir().unwrap(), gpu().name().unwrap());
    env::set_current_dir(&folder).unwrap();
    let (full, bare) = (own_object(), with_kernels(&own_object(), json!([])));
    let own = [("one#0", &*processor, &*full), ("one#1", &processor, &full)];
    fs::write("own.kpack", kpack(&own, false)).unwrap();
    fs::write("other.kpack", kpack(&[("one#0", &processor, &bare)], false)).unwrap();
    fs::write("one", split_library("one", &["own.kpack"])).unwrap();
    load_file("one").unwrap().code().iter().map(|it| it.kernels()[0].has_metadata).collect()
}

fn the_environment_replaces_the_archives() {
    Child::new().env("ROCM_KPACK_PATH", "absent::other.kpack").run(|| assert_eq!(units(), [false]));
}

fn the_environment_puts_archives_first() {
    Child::new()
        .env("ROCM_KPACK_PATH_PREFIX", "other.kpack")
        .run(|| assert_eq!(units(), [false, true]));
}

fn a_destructor_that_cannot_start_fails_the_wait_for_the_gpu() {
    Child::new().run(|| {
        let gpu = gpu();
        drop(rig(json!([{".name": "store", ".kind": "fini"}])));
        assert_error!(
            gpu.wait(LONG),
            Error::CodeObject(CodeObjectError::Destructors { .. }),
            "\"store\"",
            "16 bytes, not 0"
        );
        gpu.wait(LONG).unwrap();
    });
}
