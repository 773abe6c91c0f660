//! Metadata that omits fields, pads, and disagrees with itself or with the kernel's descriptor.

use hsa::{CodeObject, KernelInfo};
use serde_json::{Value, json};

use crate::rewrite::{note, with_kernels, with_notes};
use crate::support::{assert_refused, object};
use crate::toolchain::clang;

tests! {
    the_target_is_the_elf_headers,
    older_processors_have_the_names_that_clang_gives_them,
    assembly_needs_no_target_in_its_metadata,
    a_descriptor_stands_in_for_all_that_is_missing,
    of_two_sizes_the_larger_counts,
    odd_values_are_read_as_hip_reads_them,
    arguments_with_no_place_are_laid_out_as_in_c,
    notes_may_be_padded_or_list_no_kernels,
}

const ABI_VERSION: usize = 8;
const FLAGS: usize = 48;

/// `sum` by this record. It has 1,024 bytes of group memory, and 20 of arguments.
fn sum(record: Value) -> KernelInfo {
    let code = CodeObject::parse(&with_kernels(&object("gfx942"), json!([record]))).unwrap();
    assert_eq!((&*code.kernels()[0].symbol, code.kernels()[0].has_metadata), ("sum.kd", true));
    code.kernels()[0].clone()
}

fn the_target_is_the_elf_headers() {
    let target = |version: u8, flags: u32, said: Option<&str>| {
        let mut bytes = with_notes(&object("gfx942"), &note(&json!({"amdhsa.target": said})));
        bytes[ABI_VERSION] = version - 2;
        bytes[FLAGS..][..4].copy_from_slice(&flags.to_le_bytes());
        CodeObject::parse(&bytes).unwrap().target().to_string()
    };
    let wrong = Some("amdgcn-amd-amdhsa--gfx908:xnack+");
    assert_eq!(target(4, 0x53f, None), "gfx90a");
    assert_eq!(target(5, 0xe4c, wrong), "gfx942:sramecc+:xnack-");
    assert_eq!(target(6, 0x0100_0b5f, None), "gfx9-4-generic:sramecc-:xnack+");
    assert_eq!(target(5, 0x236, None), "gfx1030");
    assert_eq!(target(3, 0x22f, None), "gfx906:sramecc+:xnack-");
    assert_eq!(target(3, 0x12c, None), "gfx900:xnack+");
    assert_eq!(target(6, 0xfe, Some("amdgpu14.00-amd-amdhsa--gfx1400")), "gfx1400");
    assert_eq!(target(6, 0xfe, None), "machine_0xfe");
}

fn assemble(source: &str, processor: &str, version: u8) -> Vec<u8> {
    let flags = [format!("-mcpu={processor}"), format!("-mcode-object-version={version}")];
    clang(source, &["-x", "assembler", "-target", "amdgcn-amd-amdhsa", &flags[0], &flags[1]])
}

/// The committed objects cover the supported ones.
fn older_processors_have_the_names_that_clang_gives_them() {
    for target in ["gfx803", "gfx900:xnack+", "gfx90c", "gfx1012:xnack-", "gfx1035", "gfx1103"] {
        let code = CodeObject::parse(&assemble("s_endpgm", target, 5)).unwrap();
        assert_eq!((code.target().to_string(), code.kernels().len()), (target.into(), 0));
    }
}

/// Tensile's and AITER's kernels are like this one.
fn assembly_needs_no_target_in_its_metadata() {
    const SOURCE: &str = "
        .globl idle
        .p2align 8
        idle: s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel idle
          .amdhsa_next_free_vgpr 20
          .amdhsa_next_free_sgpr 8
          .amdhsa_accum_offset 20
        .end_amdhsa_kernel
        .amdgpu_metadata
        { amdhsa.version: [1, 0], amdhsa.kernels: [{ .name: idle, .symbol: idle.kd,
          .kernarg_segment_size: 16, .kernarg_segment_align: 4, .group_segment_fixed_size: 0,
          .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 20,
          .max_flat_workgroup_size: 256 }] }
        .end_amdgpu_metadata";
    let code = CodeObject::parse(&assemble(SOURCE, "gfx90a:xnack-", 4)).unwrap();
    let kernel = &code.kernels()[0];
    assert_eq!(code.target().to_string(), "gfx90a:xnack-");
    assert_eq!((&*kernel.name, kernel.explicit_size(), kernel.vector_registers), ("idle", 16, 20));
}

fn a_descriptor_stands_in_for_all_that_is_missing() {
    for processor in ["gfx906", "gfx942", "gfx1036", "gfx1100", "gfx1201"] {
        let compiled = CodeObject::parse(&object(processor)).unwrap();
        let bare = CodeObject::parse(&with_notes(&object(processor), &[])).unwrap();
        assert_eq!(bare.kernels().len(), compiled.kernels().len());
        for full in compiled.kernels() {
            let kernel = bare.kernels().iter().find(|it| it.name == full.name).unwrap();
            let facts = |it: &KernelInfo| {
                let sizes = [it.kernarg_size, it.group_segment_size, it.private_segment_size];
                (sizes, it.wavefront_size, it.workgroup_processor_mode)
            };
            assert_eq!((facts(kernel), kernel.has_metadata), (facts(full), false));
            assert!((0..=8).contains(&(kernel.vector_registers - full.vector_registers)));
        }
    }
    for record in [json!({".name": "sum"}), json!({".symbol": "sum.kd"}), json!({".symbol": "sum"})]
    {
        let it = sum(record);
        let sizes = [it.kernarg_size, it.group_segment_size, it.max_workgroup_size];
        assert_eq!((&*it.name, sizes), ("sum", [20, 1024, 1024]));
    }
}

fn of_two_sizes_the_larger_counts() {
    let sizes = |kernarg: u32, group: u32, offset: u32| {
        let it = sum(json!({".name": "sum", ".kernarg_segment_size": kernarg,
            ".group_segment_fixed_size": group, ".args": [{".offset": offset, ".size": 4}]}));
        [it.kernarg_size, it.group_segment_size]
    };
    assert_eq!(sizes(8, 16, 0), [20, 1024]);
    assert_eq!(sizes(32, 2048, 0), [32, 2048]);
    assert_eq!(sizes(32, 0, 40), [44, 1024]);
    // No queue takes so many bytes.
    assert_eq!(sizes(8, 0, u32::MAX - 1), [u32::MAX, 1024]);
}

fn odd_values_are_read_as_hip_reads_them() {
    let it = sum(json!({".name": "sum", ".kernarg_segment_align": 12, ".vgpr_count": "33",
        ".sgpr_spill_count": -1, ".max_flat_workgroup_size": 0, ".wavefront_size": 32,
        ".reqd_workgroup_size": [64, 0, 0], ".uniform_work_group_size": "true", ".args": null}));
    assert_eq!(
        [it.kernarg_alignment, it.vector_registers, it.spilled_scalar_registers],
        [16, 33, 0]
    );
    assert_eq!([it.max_workgroup_size, it.wavefront_size], [1024, 64]);
    assert_eq!((it.required_workgroup, it.uniform_workgroups), (Some([64, 1, 1]), true));
    assert_eq!(
        sum(json!({".name": "sum", ".reqd_workgroup_size": [0, 0, 0]})).required_workgroup,
        None
    );
}

fn arguments_with_no_place_are_laid_out_as_in_c() {
    let arguments =
        json!([{".size": 1}, {".value_kind": "global_buffer"}, {".size": 2}, {".size": 12}]);
    let kernel = sum(json!({".name": "sum", ".args": arguments}));
    let places = Vec::from_iter(kernel.arguments.iter().map(|it| (&*it.kind, it.offset, it.size)));
    let value = "by_value";
    assert_eq!(places, [(value, 0, 1), ("global_buffer", 8, 8), (value, 16, 2), (value, 20, 12)]);
}

fn notes_may_be_padded_or_list_no_kernels() {
    let all = CodeObject::parse(&object("gfx942")).unwrap().kernels().len();
    let [none, two] = [json!(null), json!([{".name": "gone"}, 7, {".name": "sum"}])]
        .map(|kernels| note(&json!({"amdhsa.kernels": kernels})));
    for padding in [0, 4, 12, 20] {
        let notes = [&none[..], &two, &vec![0; padding]].concat();
        let code = CodeObject::parse(&with_notes(&object("gfx942"), &notes)).unwrap();
        let described = code.kernels().iter().filter(|kernel| kernel.has_metadata).count();
        assert_eq!((code.kernels().len(), described), (all, 1));
    }
    assert_refused(&with_notes(&object("gfx942"), &two[..two.len() - 8]), "damaged");
}
