//! Kernels that clang compiles while the tests run. A compute node has no clang, so its archive has
//! them ready.

use std::path::{Path, PathBuf};
use std::{env, fs, panic, process};

use hsa::{Gpu, Module};

use crate::harness::{Skip, skip};
use crate::{checked, code, cooperative, hostcall, queues};

#[derive(Clone, Copy)]
pub struct Recipe {
    name: &'static str,
    /// It is given a processor, such as `gfx942`.
    compile: fn(&str) -> Vec<u8>,
}

fn all() -> Vec<Recipe> {
    [
        &checked::RECIPES[..],
        &code::RECIPES,
        &hostcall::RECIPES,
        &queues::forms::RECIPES,
        &[cooperative::KERNELS],
    ]
    .concat()
}

/// Where the archive keeps a processor's objects. `None` in a checkout.
fn archived(processor: &str) -> Option<PathBuf> {
    Some(Path::new(&env::var_os("HSA_TEST_KERNELS")?).join("compiled").join(processor))
}

impl Recipe {
    pub const fn new(name: &'static str, compile: fn(&str) -> Vec<u8>) -> Self {
        Self { name, compile }
    }

    pub fn object(self, gpu: &Gpu) -> Vec<u8> {
        assert!(all().iter().any(|it| it.name == self.name), "`all` lacks {}", self.name);
        let processor = gpu.name().unwrap();
        match archived(&processor) {
            Some(folder) if folder.exists() => fs::read(folder.join(self.name)).unwrap(),
            Some(_) => skip(format!("the archive was made without --target {processor}")),
            None => (self.compile)(&processor),
        }
    }

    pub fn load(self, gpu: &Gpu) -> Module {
        // SAFETY: it is clang's output.
        unsafe { gpu.load(&self.object(gpu)) }.unwrap()
    }
}

/// If `cargo xtask bundle` asks for a processor's objects, writes them and exits.
pub fn serve() {
    let Ok(processor) = env::var("HSA_TEST_COMPILE_FOR") else { return };
    let folder = archived(&processor).expect("HSA_TEST_KERNELS says where they go");
    fs::create_dir_all(&folder).unwrap();
    for Recipe { name, compile } in all() {
        let object = panic::catch_unwind(|| compile(&processor)).unwrap_or_else(|payload| {
            let reason = payload.downcast_ref::<Skip>().map_or("see above", |skip| &skip.0);
            eprintln!("cannot compile the kernels of {name}: {reason}");
            process::exit(1)
        });
        fs::write(folder.join(name), object).unwrap();
    }
    process::exit(0);
}
