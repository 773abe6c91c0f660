//! Overruns a buffer in debug mode, and prints the report. The process lives.

#[path = "../kernels/load.rs"]
mod kernels;

use std::process::ExitCode;

use hsa::{Error, Grid, Runtime};

/// Returns the error of the faulty launch, if it has one.
fn overrun() -> hsa::Result<Option<Error>> {
    let gpu = Runtime::open()?.best_gpu()?.with_debug_mode()?;
    if let Some(protection) = gpu.allocator().protection()? {
        println!("Buffers on {gpu} have {protection}.");
    }
    let saxpy = kernels::load(&gpu)?.kernel("saxpy")?;
    let mut queue = gpu.queue()?;
    queue.set_label("training");
    let mut weights = gpu.zeros::<f32>(1024)?.labelled("weights");
    let gradients = gpu.filled(1025, 0.5f32)?.labelled("gradients");
    // The mistake: this is one more than `weights` has.
    let n = gradients.len();
    let arguments = (&mut weights, &gradients, -0.1f32, n as u32);
    // SAFETY: the one element too many lies in what debug mode keeps free beside the buffer.
    Ok(unsafe { queue.launch(&saxpy, Grid::items(n), arguments) }.err())
}

fn main() -> ExitCode {
    match overrun() {
        Ok(Some(report)) if report.to_string().contains("`weights`") => {
            println!("{report}");
            return ExitCode::SUCCESS;
        }
        Ok(None) => eprintln!("error: the overrun went unnoticed"),
        Ok(Some(error)) | Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}
