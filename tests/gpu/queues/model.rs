//! Random work on queues and streams must give the results of running it one step at a time.

use std::thread;

use hsa::{Buffer, LaunchOptions, Placement, Queue, QueueOptions, Submit};

use super::options::run_with;
use super::{mixed, run, value};
use crate::rig::{LONG, Rig, gpus, noise};

tests! {
    random_work_on_many_queues_keeps_its_order,
}

const BUFFERS: usize = 5;
const STEPS: usize = 250;

fn random_work_on_many_queues_keeps_its_order() {
    let rigs = Vec::from_iter(gpus().into_iter().take(2).map(|gpu| Rig::on(gpu, LONG)));
    let options = QueueOptions::new().slots(64).timeout(LONG);
    let shared =
        Vec::from_iter(rigs.iter().map(|rig| rig.gpu.shared_queue_with(&options).unwrap()));
    for seeds in crate::rig::seeds(0..2).collect::<Vec<_>>().chunks(2) {
        thread::scope(|scope| {
            for &seed in seeds {
                let (rigs, shared, options) = (&rigs, &shared, &options);
                scope.spawn(move || {
                    let on_each = rigs.iter().zip(shared).flat_map(|(rig, shared)| {
                        let own = rig.gpu.queue_with(options).unwrap();
                        [own, shared.stream(), shared.stream()].map(|queue| (rig, queue))
                    });
                    exercise(seed, on_each.collect());
                });
            }
        });
    }
}

fn exercise(seed: usize, mut queues: Vec<(&Rig, Queue)>) {
    let (first, last) = (&queues[0].0.gpu, &queues[queues.len() - 1].0.gpu);
    // Coarse-grained, so that a missing fence shows.
    let everywhere = Placement::host().grain(hsa::Grain::Coarse).granted_to(last);
    let memory = first.memory(Placement::device().granted_to(last).or(everywhere)).unwrap();
    let mut buffers: [Buffer<u32>; BUFFERS] = std::array::from_fn(|_| memory.zeros(1).unwrap());
    let mut model = [0u32; BUFFERS];
    for step in 0..STEPS {
        let mut bits = noise(seed * STEPS + step);
        let mut pick = |count: usize| (bits % count as u64, bits /= count as u64).0 as usize;
        let (to, skip, index, number) =
            (pick(BUFFERS), pick(BUFFERS - 1), pick(queues.len()), step as u32);
        let from = (to + 1 + skip) % BUFFERS;
        let (rig, queue) = &mut queues[index];
        let [target, source] = buffers.get_disjoint_mut([to, from]).unwrap();
        let options = [LaunchOptions::new(), LaunchOptions::new().independent()][pick(2)];
        model[to] = match pick(16) {
            0 => (queue.fill(target, number).unwrap(), number).1,
            1 | 2 => (queue.copy(target, source).unwrap(), model[from]).1,
            3 => (target.copy_from_async(source).unwrap(), model[from]).1,
            4 => {
                assert_eq!(value(target), model[to], "seed {seed}, step {step}");
                continue;
            }
            5 => (queue.call(Result::unwrap).unwrap(), model[to]).1,
            6 | 7 => {
                let mut recording = rig.gpu.recording().unwrap();
                run_with(&mut recording, &rig.kernel("copy"), (&mut *target, &*source), options);
                run(&mut recording, &rig.kernel("mix"), (target, number));
                // SAFETY: the borrows have ended, and no other thread has these buffers.
                unsafe { queue.replay(&mut recording) }.unwrap();
                mixed(model[from], [number])
            }
            8..11 => {
                (run_with(queue, &rig.kernel("copy"), (target, &*source), options), model[from]).1
            }
            _ => {
                run_with(&mut queue.batch(), &rig.kernel("mix"), (target, number), options);
                mixed(model[to], [number])
            }
        };
    }
    assert_eq!(buffers.each_ref().map(value), model, "seed {seed}");
}
