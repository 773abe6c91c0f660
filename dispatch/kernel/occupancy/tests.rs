use std::io::Write;
use std::process::{Command, Stdio};

use super::OccupancyLimit;
use super::chip::{Chip, Needs};

const LIGHT: Needs = Needs {
    wavefront_size: 64,
    vector_registers: 1,
    scalar_registers: 8,
    group_memory: 0,
    takes_pair: false,
};

/// A register that a kernel must have, its workgroup size, and its group memory.
type Case = (String, u32, u32);

/// LLVM reckons in wavefronts for each SIMD and not in whole workgroups, so registers are tried
/// with workgroups of one wavefront. It rounds neither scalar registers nor group memory to blocks,
/// so these amounts are ones where that makes no difference.
fn cases(processor: &str, wavefront_size: u32) -> Vec<Case> {
    let vector = [23, 24, 40, 48, 64, 72, 84, 96, 120, 128, 168, 255].map(|n| format!("~{{v{n}}}"));
    let mut registers = Vec::from(vector);
    registers.extend(["~{s60}", "~{s88}", "~{s101}"].map(String::from));
    if matches!(processor, "gfx908" | "gfx90a" | "gfx942") {
        registers.extend(["~{v40},~{a70}", "~{v100},~{a3}", "~{v255},~{a255}"].map(String::from));
    }
    let shapes = [(128, 0), (192, 0), (768, 0), (128, 9 << 10), (256, 20 << 10), (1024, 64 << 10)];
    (registers.into_iter().map(|register| (register, wavefront_size, 0)))
        .chain(shapes.map(|(size, bytes)| ("~{v0}".into(), size, bytes)))
        .collect()
}

/// The assembly of a kernel for each case, or `None` with no compiler.
fn compile(processor: &str, features: &str, cases: &[Case]) -> Option<String> {
    let kernel = |(index, (registers, size, bytes)): (usize, &Case)| {
        format!(
            r#"define amdgpu_kernel void @k{index}()
                   "amdgpu-flat-work-group-size"="{size},{size}" "amdgpu-lds-size"="{bytes}" {{
                 call void asm sideeffect "", "{registers}"()
                 ret void
               }}"#
        )
    };
    let source: String = cases.iter().enumerate().map(kernel).collect();
    let mut llc = Command::new("llc-19")
        .args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu", processor, "-mattr", features])
        .env_remove("LD_LIBRARY_PATH")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .ok()?;
    llc.stdin.take()?.write_all(source.as_bytes()).unwrap();
    Some(String::from_utf8(llc.wait_with_output().unwrap().stdout).unwrap())
}

#[test]
fn it_agrees_with_llvm_on_every_generation() {
    let older = ["gfx906", "gfx908", "gfx90a", "gfx942"].map(|name| (name, 64, false));
    let newer = ["gfx1010", "gfx1030", "gfx1100", "gfx1102", "gfx1150", "gfx1151", "gfx1201"];
    let newer = newer.into_iter().flat_map(|name| [(name, 32, true), (name, 64, false)]);
    for (processor, wavefront_size, takes_pair) in older.into_iter().chain(newer) {
        let mode = if takes_pair { "-cumode" } else { "+cumode" };
        let features = format!("+wavefrontsize{wavefront_size},{mode}");
        let cases = cases(processor, wavefront_size);
        let Some(assembly) = compile(processor, &features, &cases) else {
            // Written directly, since the test harness hides what a passing test prints.
            return writeln!(std::io::stderr(), "skipped: it needs llc-19").unwrap();
        };
        let figures = |label: &str| -> Vec<u32> {
            let figure = |line: &str| line.split_once(label)?.1.trim().parse().ok();
            assembly.lines().filter_map(figure).collect()
        };
        let [vector, scalar, expected] =
            [".vgpr_count:", ".sgpr_count:", "; Occupancy:"].map(figures);
        assert_eq!(expected.len(), cases.len());
        for (index, case @ &(_, size, group_memory)) in cases.iter().enumerate() {
            let (vector_registers, scalar_registers) = (vector[index], scalar[index]);
            let needs = Needs {
                wavefront_size,
                vector_registers,
                scalar_registers,
                group_memory,
                takes_pair,
            };
            let found = Chip::new(processor, 2, 64 << 10).occupancy(&needs, size);
            let simds = if processor.starts_with("gfx9") || takes_pair { 4 } else { 2 };
            let per_simd = found.wavefronts_per_unit.div_ceil(simds);
            assert_eq!(per_simd, expected[index], "{processor} {features} {case:?}: {found:?}");
        }
    }
}

#[test]
fn each_limit_is_named_and_counts_whole_blocks() {
    use OccupancyLimit::*;
    for (processor, needs, size, count, limit) in [
        ("gfx906", LIGHT, 64, 40, Wavefronts),
        ("gfx906", LIGHT, 65, 16, Barriers),
        ("gfx906", Needs { scalar_registers: 81, ..LIGHT }, 64, 32, ScalarRegisters),
        ("gfx942", Needs { scalar_registers: 97, ..LIGHT }, 64, 28, ScalarRegisters),
        ("gfx942", Needs { vector_registers: 129, ..LIGHT }, 320, 2, VectorRegisters),
        ("gfx942", Needs { vector_registers: u32::MAX, ..LIGHT }, 64, 0, VectorRegisters),
        ("gfx942", Needs { group_memory: 2049, ..LIGHT }, 64, 25, GroupMemory),
        ("gfx950", Needs { group_memory: 8192, ..LIGHT }, 64, 18, GroupMemory),
        ("gfx1100", Needs { group_memory: 2049, ..LIGHT }, 64, 21, GroupMemory),
        ("gfx1100", Needs { group_memory: 2049, takes_pair: true, ..LIGHT }, 64, 42, GroupMemory),
    ] {
        let group_memory = if processor == "gfx950" { 160 << 10 } else { 64 << 10 };
        let found = Chip::new(processor, 2, group_memory).occupancy(&needs, size);
        assert_eq!(
            (found.workgroups_per_unit, found.limit),
            (count, limit),
            "{processor} {needs:?}"
        );
    }
}
