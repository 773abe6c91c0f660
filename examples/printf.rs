//! Prints from the GPU: first to standard output, and then into a sink of the program's own.
//!
//! The kernel is `greet` in `kernels/printf.cl`.

#[path = "../kernels/load.rs"]
#[expect(dead_code, reason = "the other kernels are not needed")]
mod kernels;

use std::io;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use hsa::{Grid, Runtime};

const X: [f32; 4] = [0.5, 1.0, -2.0, 10.0];

/// What the second launch printed.
fn greetings() -> hsa::Result<Vec<String>> {
    let gpu = Runtime::open()?.best_gpu()?;
    let greet = kernels::load_printf(&gpu)?.kernel("greet")?;
    let (mut queue, x) = (gpu.queue()?, gpu.upload(&X)?);
    let mut launch = || {
        // SAFETY: each work-item reads its own element.
        unsafe { queue.launch(&greet, Grid::items(X.len()), (&x,))? };
        queue.wait(Duration::from_secs(60))
    };

    // Nothing has to be set up, and the text is out when the launch has finished.
    launch()?;

    let (sender, receiver) = mpsc::channel();
    gpu.host_calls().set_sink(move |_stream, bytes| {
        sender.send(String::from_utf8_lossy(bytes).into_owned()).map_err(io::Error::other)
    });
    launch()?;
    match gpu.host_calls().take_errors().into_iter().next() {
        Some(error) => Err(error),
        None => Ok(receiver.try_iter().collect()),
    }
}

fn main() -> ExitCode {
    let Ok(mut lines) = greetings().inspect_err(|error| eprintln!("error: {error}")) else {
        return ExitCode::FAILURE;
    };
    // Work-items print in any order.
    lines.sort();
    let expected = X.iter().enumerate().map(|(i, x)| {
        format!("Hello from work-item {i}: x = {x:5.2}, powers = {},{}\n", x * x, x * x * x)
    });
    if expected.eq(lines.iter().cloned()) {
        println!("A sink caught the same {} lines, and the CPU agrees with them.", lines.len());
        ExitCode::SUCCESS
    } else {
        eprintln!("error: the sink caught {lines:?}");
        ExitCode::FAILURE
    }
}
