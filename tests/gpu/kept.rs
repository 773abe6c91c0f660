//! Keeps compiled kernels for later runs, since each machine and each child needs them.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// The object that is made from `inputs`. If none is kept, `compile` writes it to the path that it
/// is given, in a folder of its own.
pub fn object(name: &str, inputs: impl Hash, compile: impl FnOnce(&Path)) -> Vec<u8> {
    static COMPILING: Mutex<()> = Mutex::new(());
    let _alone = COMPILING.lock().unwrap_or_else(PoisonError::into_inner);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(inputs);
    let object = folder.join(format!("{name}-{key:x}.hsaco"));
    if !object.exists() {
        // Another process may be doing the same, and the linker first removes its output.
        let own = tempfile::tempdir_in(folder).unwrap();
        let fresh = own.path().join("fresh.hsaco");
        compile(&fresh);
        fs::rename(fresh, &object).unwrap();
    }
    fs::read(object).unwrap()
}
