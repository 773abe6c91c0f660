//! The kernel that arms a GPU's global wave sync.
//!
//! Before gfx942, and on gfx10, the device libraries' grid barrier is a counter in hardware, which
//! only a kernel can set. HIP compiles one when it starts. With no compiler, we carry its code.

use super::image::{Image, KERNEL};
use crate::agents::Agent;
use crate::dispatch::{CodeFile, Externals, Kernel, Module};
use crate::pools::Allocator;
use crate::{Error, Result};

/// Each processor with its machine number in an ELF file's flags.
const PROCESSORS: [(&str, u32); 19] = [
    ("gfx900", 0x2c),
    ("gfx902", 0x2d),
    ("gfx904", 0x2e),
    ("gfx906", 0x2f),
    ("gfx908", 0x30),
    ("gfx909", 0x31),
    ("gfx90a", 0x3f),
    ("gfx90c", 0x32),
    ("gfx1010", 0x33),
    ("gfx1011", 0x34),
    ("gfx1012", 0x35),
    ("gfx1013", 0x42),
    ("gfx1030", 0x36),
    ("gfx1031", 0x37),
    ("gfx1032", 0x38),
    ("gfx1033", 0x39),
    ("gfx1034", 0x3e),
    ("gfx1035", 0x3d),
    ("gfx1036", 0x45),
];

/// Each word of the kernel's code, for gfx9 and for gfx10.
const CODE: [[u32; 2]; 9] = [
    [0xc002_0002, 0xf400_0002], // s_load_dword s0, s[4:5], 0
    [0x0000_0000, 0xfa00_0000],
    [0xbefc_0080, 0xbefc_0380], // s_mov_b32 m0, 0
    [0xbf8c_c07f, 0xbf8c_c07f], // s_waitcnt lgkmcnt(0)
    [0x7e00_0200, 0x7e00_0200], // v_mov_b32 v0, s0
    [0xd933_0000, 0xd866_0000], // ds_gws_init v0 gds
    [0x0000_0000, 0x0000_0000],
    [0xbf8c_0000, 0xbf8c_0000], // s_waitcnt 0
    [0xbf81_0000, 0xbf81_0000], // s_endpgm
];

/// The last words of the kernel's descriptor, for gfx9 and for gfx10.
const SETTINGS: [[u32; 2]; 3] = [
    [0x00af_0040, 0x60af_0000], // the fewest registers, and the usual modes
    [0x0000_008c, 0x0000_008c], // six scalar registers are preset
    [0x0000_0009, 0x0000_0409], // the last two point to the arguments; wave32 on gfx10
];

/// Whether the device libraries use the hardware's barrier on `gpu`, and not a counter in memory.
pub(super) fn is_in_hardware(gpu: &Agent) -> Result<bool> {
    Ok(matches!(gpu.name()?.as_bytes(), [.., b'x', b'9', b'0', _] | [.., b'x', b'1', b'0', _, _]))
}

/// Loads the kernel, whose argument is the count of workgroups minus 1. `None` on a GPU whose
/// barrier is in memory.
pub(super) fn load(gpu: &Agent) -> Result<Option<Kernel>> {
    if !is_in_hardware(gpu)? {
        return Ok(None);
    }
    let processor = gpu.name()?;
    let image = image(&processor).ok_or_else(|| Error::Unsupported {
        feature: "cooperative launch",
        reason: format!("this library has no code that arms the grid barrier of {gpu}"),
    })?;
    let (bytes, allocator) = (image.to_elf(), Allocator::new(gpu)?);
    // SAFETY: this is a well-formed code object, with no constructor.
    let module =
        unsafe { Module::load(&allocator, &CodeFile::new(&bytes)?, &mut Externals::new()) };
    module?.kernel(KERNEL).map(Some)
}

fn image(processor: &str) -> Option<Image<'_>> {
    let &(_, machine) = PROCESSORS.iter().find(|(name, _)| *name == processor)?;
    let family = usize::from(processor.starts_with("gfx10"));
    Some(Image {
        processor,
        machine,
        wavefront_size: [64, 32][family],
        settings: SETTINGS.map(|word| word[family]),
        code: CODE.map(|word| word[family]).to_vec(),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn it_is_what_clang_makes_for_each_processor() {
        const SOURCE: &[u8] = b"kernel void arm(uint n) { __builtin_amdgcn_ds_gws_init(n, 0); }";
        for (processor, machine) in PROCESSORS {
            let mut clang = Command::new("clang-19");
            clang.args(["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2", "-c"]);
            clang.args(["-cl-no-stdinc", "-Duint=unsigned", "-", "-o", "-"]);
            clang.arg(format!("-mcpu={processor}")).stdin(Stdio::piped()).stdout(Stdio::piped());
            let Ok(mut clang) = clang.spawn() else {
                // Written directly, since the test harness hides what a passing test prints.
                return writeln!(std::io::stderr(), "SKIPPED: it needs clang-19").unwrap();
            };
            clang.stdin.take().unwrap().write_all(SOURCE).unwrap();
            let (theirs, ours) =
                (clang.wait_with_output().unwrap().stdout, image(processor).unwrap());
            assert_eq!(u32::from(theirs[48]), machine, "{processor}");
            for words in [&ours.code[..], &ours.settings] {
                let bytes: &[u8] = bytemuck::cast_slice(words);
                assert!(
                    theirs.windows(bytes.len()).any(|it| it == bytes),
                    "{processor}: {words:x?}"
                );
            }
        }
    }
}
