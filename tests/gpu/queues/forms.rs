//! Seeded random programs give the same results in every order and in every form.

use std::fs;
use std::ops::Range;
use std::process::Command;

use hsa::{Address, Arguments, Buffer, Grid, Kernel, Module, ReplayForm, Submit};

use super::pm4::has_pm4;
use crate::clang::clang_for;
use crate::harness::skip;
use crate::kept;
use crate::recipes::Recipe;
use crate::rig::{Rig, noise, noise_words, seeds};

tests! {
    random_programs_agree_in_every_order_and_form,
}

/// The first has the queue's address in its registers. The second preloads its arguments on an
/// Instinct GPU, and has waves of 64 on a Radeon.
pub const RECIPES: [Recipe; 2] = [
    Recipe::new("forms", |processor| object(processor, &["-mcode-object-version=4"])),
    Recipe::new("forms-varied", |processor| {
        object(processor, &["-mllvm", "-amdgpu-kernarg-preload-count=4", "-mwavefrontsize64"])
    }),
];

fn object(processor: &str, options: &[&str]) -> Vec<u8> {
    const SOURCE: &str = include_str!("forms.hip");
    kept::object("forms", (SOURCE, processor, options), |object| {
        let (source, clang) = (object.with_file_name("forms.hip"), clang_for(processor));
        fs::write(&source, SOURCE).unwrap();
        let status = Command::new(clang)
            .args(["-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-O2"])
            .args(["-nogpuinc", "-nogpulib", &format!("--offload-arch={processor}")])
            .args(options)
            .args([&*source, "-o".as_ref(), object])
            .env_remove("LD_LIBRARY_PATH")
            .status();
        assert!(status.unwrap_or_else(|_| skip(format!("it needs {clang}"))).success());
    })
}

const BUFFERS: usize = 4;
const WORDS: usize = 320;
const STEPS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Blend,
    /// The library does not see what it touches.
    BlendByAddress,
    Reverse,
    Spill,
    Fill,
    Copy,
    Write,
}

#[derive(Debug)]
struct Step {
    kind: Kind,
    to: (usize, Range<usize>),
    from: (usize, Range<usize>),
    salt: u32,
}

fn program(seed: usize) -> Vec<Step> {
    use Kind::*;
    let step = |index| {
        let mut bits = noise(seed * STEPS + index);
        let mut pick = |count: usize| (bits % count as u64, bits /= count as u64).0 as usize;
        let kind = [Spill, BlendByAddress, Reverse, Reverse, Fill, Copy, Copy, Write];
        let kind = kind.get(pick(20)).copied().unwrap_or(Blend);
        let (len, to) = (1 + pick(WORDS / 2), pick(BUFFERS));
        let from = (to + 1 + pick(BUFFERS - 1)) % BUFFERS;
        let [to, from] = [to, from].map(|buffer| {
            let start = pick(WORDS - len);
            (buffer, start..start + len)
        });
        Step { kind, to, from, salt: pick(1000) as u32 }
    };
    (0..STEPS).map(step).collect()
}

impl Step {
    fn run_on_host(&self, buffers: &mut [Vec<u32>; BUFFERS]) {
        let from = buffers[self.from.0][self.from.1.clone()].to_vec();
        let to = &mut buffers[self.to.0][self.to.1.clone()];
        match self.kind {
            Kind::Blend | Kind::BlendByAddress => {
                for (to, &value) in to.iter_mut().zip(from.iter().rev()) {
                    *to = super::mixed(*to, [value.wrapping_add(from[0]).wrapping_add(self.salt)]);
                }
            }
            Kind::Reverse => to.reverse(),
            Kind::Spill => to[0] = to[0].wrapping_add(1),
            Kind::Fill | Kind::Write => to.fill(self.salt),
            Kind::Copy => to.copy_from_slice(&from),
        }
    }

    fn submit(&self, target: &mut impl Submit, kernels: &Kernels, buffers: &mut [Buffer<u32>]) {
        let [to, from] = buffers.get_disjoint_mut([self.to.0, self.from.0]).unwrap();
        let mut to = to.slice_mut(self.to.1.clone()).unwrap();
        let (from, salt, len) = (from.slice(self.from.1.clone()).unwrap(), self.salt, to.len());
        // Small workgroups, so that every die has some, and the last is partial.
        let (grid, count) = (Grid::groups(len.div_ceil(24), 24), len as u32);
        // SAFETY: each kernel keeps within the slices, and within its group memory.
        let outcome = unsafe {
            match self.kind {
                Kind::Blend => target.launch(&kernels.blend, grid, (to, from, count, salt)),
                Kind::BlendByAddress => {
                    let [to, from] = [to.as_ptr(), from.as_ptr()].map(Address::from);
                    target.launch(&kernels.blend, grid, (to, from, count, salt))
                }
                Kind::Reverse => {
                    let grid = Grid::groups(1, len).group_memory(4 * (salt + count));
                    target.launch(&kernels.reverse, grid, (to, salt))
                }
                Kind::Spill => target.launch(&kernels.spill, Grid::items(1), (to, salt % 80)),
                Kind::Fill => target.fill(&mut to, salt),
                Kind::Copy => target.copy(&mut to, &from),
                Kind::Write => target.copy(&mut to, &vec![salt; len][..]),
            }
        };
        outcome.unwrap();
    }
}

struct Kernels {
    blend: Kernel,
    reverse: Kernel,
    spill: Kernel,
    nothing: Kernel,
}

impl Kernels {
    fn new(rig: &Rig, module: &Module) -> Self {
        let [blend, reverse, spill] =
            ["blend", "reverse", "spill"].map(|it| module.kernel(it).unwrap());
        Self { blend, reverse, spill, nothing: rig.kernel("nothing") }
    }

    /// Launches by address need their buffers tracked around them, for other queues and the host.
    fn submit(
        &self,
        steps: &[Step],
        target: &mut impl Submit,
        buffers: &mut [Buffer<u32>; BUFFERS],
    ) {
        let declare = |target: &mut _, [a, b, c, d]: &mut [Buffer<u32>; BUFFERS]| {
            super::run(target, &self.nothing, ().using(a).using(b).using(c).using(d));
        };
        declare(target, buffers);
        steps.iter().for_each(|step| step.submit(target, self, buffers));
        declare(target, buffers);
    }
}

fn random_programs_agree_in_every_order_and_form() {
    let mut rig = Rig::new();
    let kernels = RECIPES.map(|recipe| Kernels::new(&rig, &recipe.load(&rig.gpu)));
    for seed in seeds(0..4) {
        let (steps, kernels) = (program(seed), &kernels[seed % 2]);
        let start: [_; BUFFERS] = std::array::from_fn(|n| noise_words(WORDS + n).split_off(n));
        let mut expected = start.clone();
        steps.iter().chain(&steps).for_each(|step| step.run_on_host(&mut expected));

        let forms = [None, Some(ReplayForm::Aql), Some(ReplayForm::Pm4)];
        for (form, is_dataflow) in forms.into_iter().flat_map(|form| [(form, false), (form, true)])
        {
            let mut buffers = start.each_ref().map(|words| rig.gpu.upload(words).unwrap());
            let mut recording = rig.gpu.recording().unwrap();
            // SAFETY: the launches touch only what they are passed, and nothing borrows that.
            unsafe {
                rig.queue.set_dataflow(is_dataflow);
                recording.set_dataflow(is_dataflow);
                if let Some(form) = form {
                    recording.set_form(form);
                    kernels.submit(&steps, &mut recording, &mut buffers);
                    (0..2).for_each(|_| rig.queue.replay(&mut recording).unwrap());
                } else {
                    (0..2).for_each(|_| kernels.submit(&steps, &mut rig.queue, &mut buffers));
                }
            }
            let results = buffers.each_ref().map(|buffer| buffer.to_vec().unwrap());
            assert!(results == expected, "seed {seed}, {form:?}, dataflow: {is_dataflow}");
            if form == Some(ReplayForm::Pm4) && has_pm4(&rig.gpu) {
                for (step, Step { kind, .. }) in (1..).zip(&steps) {
                    let reason = recording.why_aql(step).unwrap();
                    assert_eq!(reason.is_some(), *kind == Kind::Spill, "{kind:?}: {reason:?}");
                }
            }
        }
    }
}
