//! OpenCL's `printf`, from the compiler's metadata to the sink. `cargo xtask prove hip` compares
//! the text of every kind of `printf` with HIP's.

use hsa::Grid;
use hsa::error::{ConversionError, HostCallError, PrintfError};

use crate::hostcall::Console;
use crate::kernels;
use crate::rig::{LONG, Rig, gpu, one};

tests! {
    every_work_item_of_many_wavefronts_prints_its_line,
    the_compilers_layouts_and_escapes_are_read,
    a_conversion_that_the_compiler_spoils_loses_only_its_call,
}

fn rig() -> (Console, Rig) {
    let module = kernels::load_printf(&gpu()).unwrap();
    (Console::new(), Rig { module, ..Rig::new() })
}

fn every_work_item_of_many_wavefronts_prints_its_line() {
    let (console, mut rig) = rig();
    let x = Vec::from_iter((0..300).map(|i| (i % 50) as f32 - 25.0));
    rig.launch("greet", Grid::items(x.len()), (&rig.gpu.upload(&x).unwrap(),));
    rig.queue.wait(LONG).unwrap();

    let mut expected = Vec::from_iter(x.iter().enumerate().map(|(i, x)| {
        format!("Hello from work-item {i}: x = {x:5.2}, powers = {},{}\n", x * x, x * x * x)
    }));
    let mut lines = console.lines();
    lines.sort();
    expected.sort();
    assert_eq!(lines, expected);
}

fn the_compilers_layouts_and_escapes_are_read() {
    let (console, mut rig) = rig();
    rig.launch("print_oddities", one(), (7i32,));
    // The terminator that it does not write falls where the first launch had text.
    rig.launch("print_four_letters", one(), ());
    rig.queue.wait(LONG).unwrap();

    let vectors = format!("7,-7 7,7,7 {}", ["7.0"; 16].join(","));
    assert_eq!(console.lines(), ["|  abc|7: \x07\\\u{fffd} 100%", &vectors, "7", "", "four"]);
    assert_eq!(console.problems(), []);
}

fn a_conversion_that_the_compiler_spoils_loses_only_its_call() {
    let (console, mut rig) = rig();
    rig.launch("print_star", one(), (7i32,));
    rig.queue.wait(LONG).unwrap();

    assert_eq!(console.lines(), ["after"]);
    let (format, conversion) = ("%*d".into(), "%*d".into());
    let problem = ConversionError::MissingArgument;
    let expected = PrintfError::Conversion { format, conversion, problem };
    assert_eq!(console.problems(), [HostCallError::Printf(expected)]);
}
