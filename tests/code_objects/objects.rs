//! Bare code objects and their metadata.

use std::fs;

use hsa::error::CodeObjectError;
use hsa::{CodeObject, Error};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{find, for_all, object, objects};

tests! {
    every_committed_object_has_its_target_and_the_kernels_of_both_sources,
    a_kernels_metadata_follows_its_source,
    every_truncation_is_refused,
    each_kind_of_damage_is_named,
    damage_never_panics_or_puts_an_argument_out_of_bounds,
}

fn gfx942() -> Vec<u8> {
    object("gfx942")
}

fn complaint(edit: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = gfx942();
    edit(&mut bytes);
    CodeObject::parse(&bytes).unwrap_err().to_string()
}

fn every_committed_object_has_its_target_and_the_kernels_of_both_sources() {
    let sources = ["../examples.cl", "../tests.cl"]
        .map(|source| fs::read_to_string(objects().join(source)).unwrap());
    let kernels = sources.concat().lines().filter(|line| line.starts_with("kernel ")).count();
    let files: Vec<_> =
        fs::read_dir(objects()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() > 2);
    for file in files {
        let code = CodeObject::parse(&fs::read(&file).unwrap()).unwrap();
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert_eq!(code.target().to_string(), name);
        assert_eq!(code.version(), if name.ends_with("generic") { 6 } else { 5 });
        assert_eq!(code.kernels().len(), kernels, "{name}");
        // Most of these objects have never run, so at least see that they would be launched.
        let services = ["hidden_hostcall_buffer", "hidden_printf_buffer", "hidden_heap_v1"];
        let mut arguments = code.kernels().iter().flat_map(|kernel| &kernel.arguments);
        assert!(!arguments.any(|argument| services.contains(&argument.kind.as_str())), "{name}");
    }
}

fn a_kernels_metadata_follows_its_source() {
    let code = CodeObject::parse(&gfx942()).unwrap();
    let sum = code.kernels().iter().find(|kernel| kernel.name == "sum").unwrap();
    assert_eq!((sum.symbol.as_str(), sum.required_workgroup), ("sum.kd", Some([256, 1, 1])));
    assert_eq!(
        (sum.group_segment_size, sum.private_segment_size, sum.wavefront_size),
        (1024, 0, 64)
    );
    let arguments: Vec<_> =
        sum.arguments.iter().map(|it| (it.kind.as_str(), it.offset, it.size)).collect();
    assert_eq!(arguments, [("global_buffer", 0, 8), ("global_buffer", 8, 8), ("by_value", 16, 4)]);
    assert_eq!(sum.arguments[2].type_name.as_deref(), Some("uint"));
}

fn every_truncation_is_refused() {
    let bytes = gfx942();
    for len in 0..bytes.len() {
        let result = CodeObject::parse(&bytes[..len]);
        assert!(
            matches!(result, Err(Error::CodeObject(CodeObjectError::Malformed { .. }))),
            "{len} bytes"
        );
    }
}

fn each_kind_of_damage_is_named() {
    const SECOND_SEGMENT: usize = 64 + 56;
    assert!(complaint(|bytes| bytes[7] = 0).contains("amdgcn-amd-amdhsa"));
    assert!(complaint(|bytes| bytes[8] = 0).contains("its version is 2"));
    assert!(complaint(|bytes| bytes[8] = 255).contains("its version is 257"));
    assert!(complaint(|bytes| bytes[16] = 1).contains("not linked"));
    assert!(complaint(|bytes| bytes[SECOND_SEGMENT + 40..][..8].fill(1)).contains("out of order"));
    let edit_after = |key: &'static [u8], with: &'static [u8]| {
        complaint(|bytes| {
            let at = find(bytes, key) + key.len();
            bytes[at..][..with.len()].copy_from_slice(with);
        })
    };
    let endless_list = &[0xdd, 0xff, 0xff, 0xff, 0xff];
    assert!(edit_after(b"amdhsa.kernels", endless_list).contains("not MessagePack"));
}

/// A launch writes each argument without checking it again, so this is what its safety rests on.
fn damage_never_panics_or_puts_an_argument_out_of_bounds() {
    let whole = gfx942();
    let check = |edits: Vec<(Index, u8)>| {
        let mut bytes = whole.clone();
        for (place, value) in edits {
            *place.get_mut(&mut bytes) = value;
        }
        for kernel in CodeObject::parse(&bytes).iter().flat_map(CodeObject::kernels) {
            let (size, alignment) = (u64::from(kernel.kernarg_size), kernel.kernarg_alignment);
            prop_assert!(alignment.is_power_of_two());
            for argument in &kernel.arguments {
                prop_assert!(u64::from(argument.offset) + u64::from(argument.size) <= size);
            }
        }
        Ok(())
    };
    for_all(2000, prop::collection::vec(any::<(Index, u8)>(), 1..8), check);
}
