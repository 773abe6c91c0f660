//! What the simulator says about a kernel, where hardware would say nothing.

use std::collections::BTreeSet;
use std::sync::Mutex;

use hsa_sim_isa::{Run, Stop};

use super::symbols::kernel_name;
use crate::device::bus::Bus;

/// The kernels that have been warned of. An address may be reused, so the name counts too.
static WARNED: Mutex<BTreeSet<(u64, String)>> = Mutex::new(BTreeSet::new());

pub fn describe(bus: &mut Bus<'_>, object: u64) -> String {
    let unnamed = || format!("the kernel at {object:#x}");
    kernel_name(bus, object).map_or_else(unnamed, |name| format!("kernel {name}"))
}

/// Says where an unknown instruction is, and how to find out what it is.
pub fn unknown(bus: &mut Bus<'_>, object: u64, run: &Run, address: u64, words: [u32; 4]) -> String {
    let (stop, kernel) = (Stop::Unknown { address, encoding: words }, describe(bus, object));
    // A function that the kernel calls may lie before it.
    let entry = run.descriptor().entry();
    let (sign, offset) = (if address < entry { "-" } else { "" }, address.abs_diff(entry));
    let (processor, format) = (run.processor(), run.processor().format(words[0]));
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let bytes: Vec<_> = bytes.map(|byte| format!("{byte:#04x}")).collect();
    let is_wide = run.descriptor().wave_size() == 64;
    format!(
        "{stop}. Its format is {format}, and it is at offset {sign}{offset:#x} of {kernel}. \
         It is the first that this lists:\n  \
         echo {} | llvm-mc --disassemble -triple=amdgcn -mcpu={processor}{}",
        bytes.join(","),
        if is_wide { " -mattr=+wavefrontsize64" } else { "" },
    )
}

/// Warns of an access beyond a workgroup's memory, once for each kernel.
pub fn warn_of_group_memory(bus: &mut Bus<'_>, object: u64, address: u32, size: u32) {
    let kernel = describe(bus, object);
    // No lock is waited for, since a thread that held it at a `fork` is gone in the child.
    if WARNED.try_lock().map_or(true, |mut warned| warned.insert((object, kernel.clone()))) {
        eprintln!(
            "hsa-sim: warning: {kernel} uses group memory at address {address}, but its launch \
             gave it {size} bytes. Such loads give 0 and such stores are lost, as on a GPU. \
             The launch may lack its dynamic group memory, which Triton calls `shared`"
        );
    }
}
