//! Loads a code object, as ROCr's loader would.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Failed;
use object::elf::PF_W;
use object::{File, Object, ObjectSegment, ObjectSymbol, RelocationFlags, SegmentFlags};

use crate::memory::Memory;
use crate::toolchain::{self, Build, Target};

const PAGE: usize = 4096;
const R_AMDGPU_RELATIVE64: u32 = 13;

#[derive(Debug)]
pub struct CodeObject {
    pub target: Target,
    pub path: PathBuf,
    elf: Vec<u8>,
}

/// Where a code object and one of its kernels were put.
#[derive(Debug, Clone, Copy)]
pub struct Loaded {
    pub base: u64,
    pub descriptor: u64,
}

impl CodeObject {
    pub fn compile(source: &Path, build: Build) -> Result<Self, Failed> {
        let path = toolchain::compile_for_gpu(source, build)?;
        Ok(Self { target: build.target, elf: fs::read(&path)?, path })
    }

    pub fn load(&self, memory: &mut Memory, kernel: &str) -> Result<Loaded, Failed> {
        let file = File::parse(&*self.elf)?;
        let base = memory.reserve();
        for segment in file.segments() {
            let (offset, data) = (segment.address() as usize % PAGE, segment.data()?);
            let mut pages = vec![0; (offset + segment.size() as usize).next_multiple_of(PAGE)];
            pages[offset..][..data.len()].copy_from_slice(data);
            let writable =
                matches!(segment.flags(), SegmentFlags::Elf { p_flags } if p_flags & PF_W != 0);
            memory.map(base + segment.address() - offset as u64, pages, writable);
        }
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if relocation.flags() != (RelocationFlags::Elf { r_type: R_AMDGPU_RELATIVE64 }) {
                return Err(format!("cannot apply {relocation:?}").into());
            }
            let value = base.wrapping_add_signed(relocation.addend());
            memory.bytes(base + offset, 8)?.copy_from_slice(&value.to_le_bytes());
        }
        let symbol = file.symbol_by_name(&format!("{kernel}.kd")).ok_or("no such kernel")?;
        Ok(Loaded { base, descriptor: base + symbol.address() })
    }
}
