//! Loading code, and what is wrong with it when it does not load.

use hsa::error::CodeObjectError;
use hsa::{Error, Grid};

use super::{load, load_file, own_object};
use crate::harness::skip;
use crate::kernels;
use crate::rig::{Rig, gpu, noise_words, one};

tests! {
    code_loads_from_bytes_that_then_go_away,
    generic_code_runs_or_the_runtime_is_called_too_old,
    code_for_another_gpu_names_both_targets,
    a_missing_kernel_lists_the_ones_there_are,
    files_that_are_no_code_object_say_why,
}

fn code_loads_from_bytes_that_then_go_away() {
    let mut bytes = [vec![0], own_object()].concat();
    let mut rig = Rig { module: load(&bytes[1..]).unwrap(), ..Rig::new() };
    bytes.fill(0);
    let mut out = rig.zeros::<u32>(1);
    rig.launch("store", one(), (&mut out, 0u32, 5u32));
    assert_eq!(out.to_vec().unwrap(), [5]);
}

fn generic_code_runs_or_the_runtime_is_called_too_old() {
    let gpu = gpu();
    let generic = gpu
        .target()
        .unwrap()
        .unwrap()
        .generic_processor()
        .unwrap_or_else(|| skip("this GPU has no generic target"));
    let module = load_file(kernels::object_for(generic));
    let is_listed =
        gpu.isas().unwrap().iter().any(|isa| isa.target().unwrap().processor() == generic);
    if module.is_err() && !is_listed {
        return assert_error!(
            module,
            Error::CodeObject(CodeObjectError::RuntimeTooOld { version: 6, .. }),
            generic
        );
    }
    let mut rig = Rig { module: module.unwrap(), ..Rig::new() };
    let (values, mut total) = (rig.gpu.upload(&noise_words(700)).unwrap(), rig.zeros::<u32>(1));
    rig.launch("sum", Grid::groups(3, 256), (&mut total, &values, 700u32));
    assert_eq!(total.to_vec().unwrap(), [noise_words(700).into_iter().fold(0, u32::wrapping_add)]);
}

fn code_for_another_gpu_names_both_targets() {
    let gpu = gpu();
    let target = gpu.target().unwrap().unwrap();
    let foreign = ["gfx90a", "gfx942", "gfx1100", "gfx12-generic"].into_iter();
    for other in foreign
        .filter(|&other| other != target.processor() && Some(other) != target.generic_processor())
    {
        assert_error!(
            load_file(kernels::object_for(other)),
            Error::CodeObject(CodeObjectError::WrongTarget { .. }),
            format!("is for {other}, but {gpu} needs code for {target}")
        );
    }
}

fn a_missing_kernel_lists_the_ones_there_are() {
    let module = Rig::new().module;
    for name in ["saxpi", "", "saxpy.kd", "sax\0py\n"] {
        assert_error!(
            module.kernel(name),
            Error::CodeObject(CodeObjectError::NoKernel { .. }),
            format!("{name:?}"),
            r#""saxpy", "sum""#
        );
    }
}

fn files_that_are_no_code_object_say_why() {
    use CodeObjectError::{Malformed, Read};
    assert_error!(
        load_file("/no/such.hsaco"),
        Error::CodeObject(Read { .. }),
        "/no/such.hsaco",
        "No such file"
    );
    assert_error!(load_file("/dev/zero"), Error::CodeObject(Read { .. }), "not a regular file");
    assert_error!(
        load_file(tempfile::NamedTempFile::new().unwrap()),
        Error::CodeObject(Malformed { .. }),
        "empty"
    );
    assert_error!(
        load_file("/proc/self/exe"),
        Error::CodeObject(Malformed { .. }),
        "another kind of processor"
    );
    assert_error!(load(&[]), Error::CodeObject(Malformed { .. }), "empty");
    assert_error!(
        load(b"kernel void k() {}"),
        Error::CodeObject(Malformed { .. }),
        "not an ELF file"
    );
    assert_error!(load(&own_object()[..5000]), Error::CodeObject(Malformed { .. }), "cut short");
    assert_error!(
        load(b"__CLANG_OFFLOAD_BUNDLE__"),
        Error::CodeObject(Malformed { .. }),
        "header is cut short"
    );
}
