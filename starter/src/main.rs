//! Runs the kernel on the best GPU.

use std::process::ExitCode;

use hsa::Runtime;
use hsa_starter::{Result, saxpy};

fn run() -> Result<()> {
    let gpu = Runtime::open()?.best_gpu()?;
    let (a, x, y) = (2.0, [1.0, 2.0, 3.0], [10.0, 20.0, 30.0]);
    println!("{gpu}: {a} * {x:?} + {y:?} = {:?}", saxpy(&gpu, a, &x, &y)?);
    Ok(())
}

fn main() -> ExitCode {
    // Returning the error from `main` would print its fields, and not its message.
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
