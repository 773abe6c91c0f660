//! The workloads' launches, as data that Rust, C and HIP all follow.
//!
//! `benches/peers/hsadrv.c` repeats the `repr(C)` types.

use std::ffi::CStr;

/// The floats in each buffer. No launch reaches further.
pub const ELEMENTS: usize = 1024;
/// The floats that [`Operation::Write`] copies.
pub const HEAP_ELEMENTS: usize = 16;
/// What [`Operation::Fill`] writes.
pub const FILLER: f32 = 1.0;
/// The launches of a model step, and the weight buffers that they read.
const STEP: u32 = 320;
/// The activation buffers of each stream.
const ACTIVATIONS: u32 = 8;

/// A kernel of `kernels.cl`. Each takes an output, an input and a weight, and then:
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Operator {
    /// `width`.
    Multiply,
    /// `scale` and `width`.
    ScaleAdd,
    /// `width`, `height` and `scale`.
    Project,
    /// The table that all launches share, `width`, `stride`, `height` and `scale`.
    RotateRows,
}

/// The name of each [`Operator`]'s kernel.
pub const KERNELS: [&CStr; 4] = [c"multiply", c"scale_add", c"project", c"rotate_rows"];

/// What comes with each launch, on its stream.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Operation {
    /// Before the launch, a fill of its input.
    Fill,
    /// Before the launch, a copy of the table to its input.
    Copy,
    /// Before the launch, a copy from the heap to the start of its input.
    Write,
    /// Before the launch, an event that could be timed. It replaces the previous event.
    Event,
    /// After the launch, a blocking copy of its output's first float to the heap.
    ReadBack,
}

/// One launch. Its stream and its buffers are indices into a side's own lists.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch {
    pub operator: Operator,
    pub stream: u32,
    pub output: u32,
    pub input: u32,
    pub weight: u32,
    pub dimensions: u32,
    pub groups: [u32; 2],
    pub workgroup: [u32; 2],
    pub width: u32,
    pub height: u32,
    pub scale: f32,
    pub stride: u64,
}

/// The operator, `[width, height]` and workgroup of each launch in a layer of the model. On average
/// a launch has 3.2 buffers and 2.4 scalars.
const LAYER: [(Operator, [u32; 2], [u32; 2]); 10] = [
    (Operator::Multiply, [1024, 1], [256, 1]),
    (Operator::Project, [32, 32], [16, 16]),
    (Operator::RotateRows, [64, 16], [128, 1]),
    (Operator::RotateRows, [32, 8], [64, 1]),
    (Operator::ScaleAdd, [1000, 1], [256, 1]),
    (Operator::Project, [32, 1], [32, 1]),
    (Operator::ScaleAdd, [768, 1], [128, 1]),
    (Operator::Project, [32, 24], [32, 8]),
    (Operator::Multiply, [500, 1], [64, 1]),
    (Operator::ScaleAdd, [1024, 1], [256, 1]),
];

/// The launches between two waits, and how many of each resource they name.
#[derive(Default)]
pub struct Plan {
    pub launches: Vec<Launch>,
    pub streams: u32,
    pub activations: u32,
    pub weights: u32,
    /// These two are options of ours, which HIP lacks.
    pub is_dataflow: bool,
    pub is_pm4: bool,
}

impl Plan {
    /// One launch of three buffers and two scalars, as many times as a model step has launches.
    pub fn same_buffers() -> Self {
        let launch = Launch::new(Operator::ScaleAdd, [1000, 1], [256, 1]);
        let launches = (0..STEP).map(|index| Launch { scale: index as f32, ..launch }).collect();
        Self { launches, streams: 1, activations: 2, weights: 1, ..Self::default() }
    }

    /// A model step on each of `streams`, dealt round-robin. A launch reads the output of its
    /// stream's previous launch. The streams share the weights, and no activation.
    pub fn model_step(streams: u32) -> Self {
        let launch = |index: u32| {
            let (position, stream) = (index / streams, index % streams);
            let (operator, size, workgroup) = LAYER[position as usize % LAYER.len()];
            let activation = |position| stream * ACTIVATIONS + position % ACTIVATIONS;
            Launch {
                stream,
                output: activation(position + 1),
                input: activation(position),
                weight: position,
                ..Launch::new(operator, size, workgroup)
            }
        };
        let launches = (0..STEP * streams).map(launch).collect();
        Self {
            launches,
            streams,
            activations: ACTIVATIONS * streams,
            weights: STEP,
            ..Self::default()
        }
    }

    /// So many launches of model steps, on one stream.
    pub fn of_length(launches: usize) -> Self {
        let step = Self::model_step(1);
        Self { launches: step.launches.iter().copied().cycle().take(launches).collect(), ..step }
    }

    /// A model step in dataflow order, in whose layers three launches share an input, and then two.
    pub fn fans() -> Self {
        // How many launches before the previous one has made each input.
        const FURTHER_BACK: [u32; LAYER.len()] = [0, 0, 1, 2, 0, 0, 0, 0, 1, 0];
        let mut plan = Self { is_dataflow: true, ..Self::model_step(1) };
        for (launch, back) in plan.launches.iter_mut().zip(FURTHER_BACK.iter().cycle()) {
            launch.input = (launch.input + ACTIVATIONS - back) % ACTIVATIONS;
        }
        plan
    }
}

impl Launch {
    /// A launch on the first stream and buffers, whose grid covers `width` by `height`.
    fn new(operator: Operator, [width, height]: [u32; 2], workgroup: [u32; 2]) -> Self {
        let weight_rows = if matches!(operator, Operator::Project) { width } else { height };
        assert!((width * height.max(weight_rows)) as usize <= ELEMENTS, "a buffer is too small");
        let (dimensions, items) =
            if workgroup[1] > 1 { (2, [width, height]) } else { (1, [width * height, 1]) };
        Self {
            operator,
            stream: 0,
            output: 1,
            input: 0,
            weight: 0,
            dimensions,
            groups: [0, 1].map(|axis| items[axis].div_ceil(workgroup[axis])),
            workgroup,
            width,
            height,
            scale: 0.5,
            stride: width.into(),
        }
    }
}
