//! Checks the kernels against the CPU. With no GPU: `hsa-sim --machine mi210 -- cargo test`.

use hsa::Runtime;
use hsa_starter::{Result, saxpy};

#[test]
fn saxpy_agrees_with_the_cpu_on_every_gpu() -> Result<()> {
    // The last workgroup is partial, and every value is exact in an f32.
    let x = Vec::from_iter((0..1000).map(|i| i as f32));
    let y = Vec::from_iter(x.iter().map(|x| 0.5 - x));
    let expected = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| 3.0 * x + y));

    let gpus = Runtime::open().and_then(|runtime| runtime.gpus()).map_err(|why| why.to_string())?;
    assert!(!gpus.is_empty(), "there is no GPU: run this under hsa-sim");
    for gpu in gpus {
        assert_eq!(saxpy(&gpu, 3.0, &x, &y)?, expected, "on {gpu}");
    }
    Ok(())
}
