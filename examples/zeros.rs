//! The first calls on a new machine, on every GPU at once: ten zeros, ten ones, and one element
//! with its copy.
//!
//! A GPU that fails says why, and the others go on. To see that on a simulated machine:
//!
//! ```sh
//! cargo build --example zeros
//! cargo xtask run --machine mi210 --inject 1=no-queue -- target/debug/examples/zeros
//! ```

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use hsa::{Gpu, Result, Runtime};

/// What each call gave, and whether all three are right.
fn first_calls(gpu: &Gpu) -> Result<(String, bool)> {
    let zeros = gpu.zeros::<f32>(10)?.to_vec()?;
    let ones = gpu.filled(10, 1.0f32)?.to_vec()?;
    let copy = gpu.upload(&[42u32])?.try_clone()?.to_vec()?;
    let report = format!("zeros {zeros:?}\n  ones  {ones:?}\n  copy  {copy:?}");
    Ok((report, zeros == [0.0; 10] && ones == [1.0; 10] && copy == [42]))
}

fn check_every_gpu() -> Result<bool> {
    let calls = Runtime::open()?.gpus()?.into_iter().map(|gpu| {
        let gpu = gpu.with_timeout(Duration::from_secs(10));
        (gpu.to_string(), thread::spawn(move || first_calls(&gpu)))
    });
    let mut all_right = true;
    for (index, (name, thread)) in Vec::from_iter(calls).into_iter().enumerate() {
        let outcome = thread.join().expect("the library does not panic");
        let (report, is_right) = outcome.unwrap_or_else(|error| (format!("error: {error}"), false));
        println!("GPU {index}, {name}: {}\n  {report}", if is_right { "ok" } else { "FAILED" });
        all_right &= is_right;
    }
    Ok(all_right)
}

fn main() -> ExitCode {
    match check_every_gpu().inspect_err(|error| eprintln!("error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
