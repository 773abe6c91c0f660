//! Reads any bytes as a file of GPU code, and checks what launches and variables rely on.

#![no_main]

use hsa::{CodeFile, CodeObject};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = CodeFile::new(bytes) else { return };
    for bundle in file.bundles().flatten() {
        for entry in bundle.entries() {
            entry.parse().iter().for_each(check);
        }
        if let Some(target) = bundle.entries().find_map(|entry| entry.target()) {
            assert!(!bundle.entries_for(target).is_empty());
        }
    }
});

fn check(code: &CodeObject) {
    for kernel in code.kernels() {
        assert!(kernel.kernarg_alignment.is_power_of_two());
        for argument in &kernel.arguments {
            assert!(argument.offset + argument.size <= kernel.kernarg_size);
        }
    }
    assert!(code.variables().iter().all(|variable| variable.size <= code.loaded_size()));
}
