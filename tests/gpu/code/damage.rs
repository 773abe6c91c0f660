//! ROCr's loader trusts its input, so whatever passes the library's checks must be harmless to it.

use std::env;

use hsa::{CodeFile, CodeObject, Externals};

use super::lifetime;
use crate::rig::{gpu, noise};

tests! { damage_that_passes_the_checks_does_not_crash_rocr }

/// `HSA_TEST_DAMAGE=50000` tries more.
fn damage_that_passes_the_checks_does_not_crash_rocr() {
    let rounds = env::var("HSA_TEST_DAMAGE").map_or(40, |rounds| rounds.parse().unwrap());
    let (gpu, mut whole) = (gpu(), lifetime::code().to_vec());
    // As ordinary kernels the constructor and the destructor do not run, so nothing does.
    while let Some(at) = whole.windows(6).position(|it| it == b"\xa5.kind") {
        whole[at + 1] = b'_';
    }
    let memory = gpu.zeros::<u32>(4).unwrap();
    let mut loaded = 0;
    for round in 0..rounds {
        let mut bytes = whole.clone();
        for edit in 0..=round % 8 {
            let [low, high, kind, random, ..] = noise(round * 8 + edit).to_le_bytes();
            let byte = &mut bytes[usize::from(u16::from_le_bytes([low, high])) % whole.len()];
            *byte = [0, 0xff, *byte ^ 1 << (random % 8), random][usize::from(kind % 4)];
        }
        let Ok(code) = CodeObject::parse(&bytes) else { continue };
        if code.loaded_size() > 1 << 20 {
            continue;
        }
        let mut externals = Externals::new();
        // SAFETY: no code runs.
        unsafe {
            for name in code.externals() {
                externals.define_raw(name, memory.as_ptr().into());
            }
            let module = gpu.load_with(&CodeFile::new(&bytes).unwrap(), &mut externals);
            loaded += usize::from(module.is_ok());
        }
    }
    assert!(loaded > rounds / 20, "ROCr loaded only {loaded} of {rounds}");
}
