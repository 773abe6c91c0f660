//! Choosing among the code objects of a file.

use std::fs;

use hsa::error::CodeObjectError;
use hsa::{Error, Grid, Target};

use super::toolchain::bundle;
use super::{load, load_file, own_object};
use crate::harness::only_on;
use crate::kernels;
use crate::rig::{Rig, gpu, one, two_gpus};

tests! {
    each_unit_gives_its_best_code_and_all_are_found,
    a_version_that_is_too_new_gives_way_to_the_next_best,
    with_no_match_the_error_lists_what_the_file_holds,
    an_entry_that_belies_its_name_is_refused,
    one_file_serves_both_gpus_of_a_desktop,
}

const ABI_VERSION: usize = 8;

fn object(processor: &str) -> Vec<u8> {
    fs::read(kernels::object_for(processor)).unwrap()
}

fn target() -> Target {
    gpu().target().unwrap().unwrap()
}

/// The GPU's own code, in which the kernel `store` has another name.
pub fn renamed(name: &[u8; 5]) -> Vec<u8> {
    let mut bytes = own_object();
    let at = bytes.windows(11).position(|it| it == b".name\xa5store").unwrap();
    bytes[at + 6..][..5].copy_from_slice(name);
    bytes
}

fn each_unit_gives_its_best_code_and_all_are_found() {
    let (target, broken) = (target(), &b"never read"[..]);
    let (own, exact) = (target.processor(), target.to_string());
    let opposite = format!("{own}:xnack{}", if target.xnack() == Some(true) { '-' } else { '+' });
    let generic = target.generic_processor().unwrap_or("gfx803");
    let units = [
        bundle(&[
            (generic, broken),
            (&opposite, broken),
            (&exact, &renamed(b"first")),
            (own, broken),
        ]),
        bundle(&[("gfx803", broken)]),
        bundle(&[(generic, broken), (own, &renamed(b"third"))]),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, units.join(&0)).unwrap();

    let mut rig = Rig { module: load_file(&file).unwrap(), ..Rig::new() };
    assert_eq!((rig.module.code().len(), rig.module.raw().len()), (2, 2));
    let mut out = rig.zeros::<u32>(2);
    rig.launch("first", one(), (&mut out, 0u32, 5u32));
    rig.launch("third", one(), (&mut out, 1u32, 6u32));
    assert_eq!(out.to_vec().unwrap(), [5, 6]);

    let [first, last] = [0, 1].map(|object| rig.module.kernel_in(object, "sum").unwrap().raw());
    assert!(first != last && first == rig.kernel("sum").raw());
    assert_error!(
        rig.module.kernel_in(0, "third"),
        Error::CodeObject(CodeObjectError::NoKernel { .. })
    );
    assert_error!(rig.module.kernel_in(2, "sum"), Error::CodeObject(_), "has none");
}

fn a_version_that_is_too_new_gives_way_to_the_next_best() {
    let (exact, plain) = (target().to_string(), own_object());
    let [six, seven] =
        [4, 5].map(|abi| [&plain[..ABI_VERSION], &[abi], &plain[ABI_VERSION + 1..]].concat());
    let knows_six = match load(&six) {
        Err(Error::CodeObject(CodeObjectError::RuntimeTooOld { .. })) => false,
        outcome => outcome.map(|_| true).unwrap(),
    };
    let module = load(&bundle(&[(&exact, &seven), (&exact, &six), (target().processor(), &plain)]));
    assert_eq!(module.unwrap().code()[0].version(), if knows_six { 6 } else { 5 });
    assert_error!(load(&bundle(&[(&exact, &seven)])), Error::CodeObject(_), "its version is 7");
}

fn with_no_match_the_error_lists_what_the_file_holds() {
    let unit = bundle(&[("gfx803", b"x"), ("gfx700:xnack-", b"x"), ("gfx\x1b[2J", b"x")]);
    assert_error!(
        load(&unit.repeat(2)),
        Error::CodeObject(CodeObjectError::WrongTarget { .. }),
        format!(
            r"is for gfx\u{{1b}}[2J, gfx700:xnack-, gfx803, but {} needs code for {}",
            gpu(),
            target()
        )
    );
    assert_error!(load(&bundle(&[])), Error::CodeObject(_), "is for no GPU");
}

fn an_entry_that_belies_its_name_is_refused() {
    let other = if target().processor() == "gfx906" { "gfx908" } else { "gfx906" };
    let bytes = bundle(&[(target().processor(), &object(other))]);
    assert_error!(load(&bytes), Error::CodeObject(CodeObjectError::Malformed { .. }), other);
}

fn one_file_serves_both_gpus_of_a_desktop() {
    only_on("desktop");
    let bytes = bundle(&[("gfx1036", &object("gfx1036")), ("gfx1100", &object("gfx1100"))]);
    for gpu in two_gpus() {
        // SAFETY: the entries are clang's output, and `store` writes one element.
        unsafe {
            let (module, mut out) = (gpu.load(&bytes).unwrap(), gpu.zeros::<u32>(1).unwrap());
            assert_eq!(module.code()[0].target().processor(), gpu.name().unwrap());
            let (store, arguments) = (module.kernel("store").unwrap(), (&mut out, 0u32, 3u32));
            gpu.queue().unwrap().launch(&store, Grid::items(1), arguments).unwrap();
            assert_eq!(out.to_vec().unwrap(), [3]);
        }
    }
}
