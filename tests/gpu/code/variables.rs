//! A module's own variables, from stripped code in a compressed bundle that clang makes.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::thread;

use hsa::error::CodeObjectError;
use hsa::{Address, CodeFile, Error, Submit, Variable};

use super::load;
use super::toolchain::{HIP, clang};
use crate::recipes::Recipe;
use crate::rig::{Rig, SHORT, eventually, gpu, is_allocated, noise_words, one};

tests! {
    they_start_as_the_source_says_and_kernels_share_them_with_the_host,
    a_launch_sees_each_write_of_the_hosts,
    the_host_and_other_modules_come_after_the_modules_launches,
    a_variable_keeps_its_module,
    the_host_uses_a_managed_variable_in_place,
    a_replay_sees_each_write_and_keeps_a_variable_that_it_is_passed,
    another_threads_launches_do_not_starve_the_host,
    misuse_is_named,
}

pub const RECIPE: Recipe = Recipe::new("variables", |processor| {
    let target = format!("--offload-arch={processor}");
    let device = ["--cuda-device-only", "--offload-compress", "-Xoffload-linker", "-s", &target];
    clang(include_str!("../../../kernels/variables.hip"), &[&HIP[..], &device].concat())
});

pub fn code() -> &'static [u8] {
    static CODE: OnceLock<Vec<u8>> = OnceLock::new();
    CODE.get_or_init(|| {
        let code = RECIPE.object(&gpu());
        let file = CodeFile::new(&code).unwrap();
        let bundle = file.bundles().next().unwrap().unwrap();
        let object = bundle.entries().next().unwrap().bytes();
        assert!(bundle.compression().is_some() && !object.windows(7).any(|it| it == b".symtab"));
        code.clone()
    })
}

fn rig() -> Rig {
    Rig { module: load(code()).unwrap(), ..Rig::new() }
}

pub fn variable(rig: &Rig, name: &str) -> Variable<u32> {
    rig.module.variable(name).unwrap()
}

fn they_start_as_the_source_says_and_kernels_share_them_with_the_host() {
    let mut rig = rig();
    let [counter, table, zeros, shared, fixed] =
        ["counter", "table", "zeros", "shared", "fixed"].map(|name| variable(&rig, name));
    assert_eq!((zeros.to_vec().unwrap(), fixed.to_vec().unwrap()), (vec![0; 300], vec![99]));
    table.write(|table| table.slice_mut(2..)?.fill(1000)).unwrap();
    rig.launch("add", one(), (1u32,));
    rig.launch("add", one(), (3u32,));
    rig.launch("double_shared", one(), ());
    assert_eq!((counter.to_vec().unwrap(), shared.to_vec().unwrap()), (vec![1027], vec![10]));

    zeros.copy_from(&rig.gpu.upload(&noise_words(300)).unwrap()).unwrap();
    let copy = zeros.read(|zeros| rig.gpu.copy_of(zeros)).unwrap();
    assert_eq!(copy.to_vec().unwrap(), noise_words(300));
    assert_eq!(load(code()).unwrap().variable::<u32>("counter").unwrap().to_vec().unwrap(), [7]);
}

fn a_launch_sees_each_write_of_the_hosts() {
    let (mut rig, other) = (rig(), rig());
    let (counter, mut out) = (variable(&rig, "counter"), rig.zeros::<u32>(1));
    // A buffer's first launch would acquire for its own sake.
    rig.launch("put", one(), (&mut out, 0u32));
    rig.launch("put", one(), (&counter, 8u32));
    assert_eq!(counter.to_vec().unwrap(), [8]);

    // An epoch that the module has no part in acquires, and then caches the old value.
    let (mut seen, address) = (rig.host_zeros(1), Address::from(counter.as_ptr()));
    // SAFETY: it reads the counter, and stores one element atomically.
    unsafe { rig.queue.launch(&other.kernel("show"), one(), (&mut seen, address)) }.unwrap();
    let seen = &seen.atomics().unwrap()[0];
    eventually(|| (seen.load(Ordering::Acquire) == 8).then_some(()).ok_or("not yet"));
    counter.copy_from(&[9]).unwrap();
    rig.launch("get_counter", one(), (&mut out,));
    assert_eq!(out.to_vec().unwrap(), [9]);
}

fn the_host_and_other_modules_come_after_the_modules_launches() {
    // SAFETY: it is clang's output.
    let module = eventually(|| unsafe { gpu().with_timeout(SHORT).load(code()) });
    let (mut rig, mut other) = (Rig { module, ..Rig::new() }, Rig::new());
    let (counter, mut gate) = (variable(&rig, "counter"), rig.gate());
    rig.launch("gated_count", one(), (gate.buffer(),));
    assert_error!(counter.to_vec(), Error::Timeout { .. });
    assert_error!(counter.copy_from(&[0]), Error::Timeout { .. });
    thread::scope(|scope| {
        scope.spawn(move || {
            thread::sleep(SHORT);
            gate.open();
        });
        other.launch("store", one(), (&counter, 0u32, 100u32));
    });
    let mut out = rig.zeros::<u32>(1);
    rig.launch("get_counter", one(), (&mut out,));
    assert_eq!(out.to_vec().unwrap(), [100]);
}

fn a_variable_keeps_its_module() {
    let counter = variable(&rig(), "counter");
    gpu().queue().unwrap().wait(None).unwrap();
    counter.copy_from(&[3]).unwrap();
    assert_eq!(counter.to_vec().unwrap(), [3]);
}

fn a_replay_sees_each_write_and_keeps_a_variable_that_it_is_passed() {
    let (mut rig, target) = (rig(), variable(&rig(), "counter"));
    let (counter, mut recording) = (variable(&rig, "counter"), rig.gpu.recording().unwrap());
    // SAFETY: the kernel writes one element, and the recording has no buffer to borrow.
    unsafe {
        recording.launch(&rig.kernel("get_counter"), one(), (&target,)).unwrap();
        for value in 1..3 {
            counter.copy_from(&[value]).unwrap();
            rig.queue.replay(&mut recording).unwrap();
            assert_eq!(target.to_vec().unwrap(), [value]);
        }
        let address = target.as_ptr();
        drop(target);
        rig.queue.replay(&mut recording).unwrap();
        rig.queue.wait(None).unwrap();
        assert!(is_allocated(address));
    }
}

fn another_threads_launches_do_not_starve_the_host() {
    let mut rig = rig();
    let (counter, zeros) = (variable(&rig, "counter"), variable(&rig, "zeros"));
    let mut launches = 0;
    thread::scope(|scope| {
        let host = scope.spawn(|| (1..=5).for_each(|n| zeros.write(|it| it.fill(n)).unwrap()));
        while !host.is_finished() {
            rig.launch("add", one(), (0u32,));
            launches += 1;
        }
    });
    assert_eq!(counter.to_vec().unwrap(), [7 + 10 * launches]);
    assert_eq!(zeros.to_vec().unwrap(), [5; 300]);
}

fn misuse_is_named() {
    use CodeObjectError::{NoVariable, Variable};
    let rig = rig();
    for name in ["count", "add.kd", "shared.managed", "count\0er"] {
        let missing = rig.module.variable::<u8>(name);
        assert_error!(missing, Error::CodeObject(NoVariable { .. }), "\"counter\"");
    }
    assert_error!(rig.module.variable_in::<u8>(1, "counter"), Error::CodeObject(NoVariable { .. }));
    let wide = rig.module.variable::<u64>("counter");
    assert_error!(wide, Error::CodeObject(Variable { .. }), "\"counter\" has 4 bytes", "u64");
    assert_error!(variable(&rig, "table").copy_from(&[1]), Error::Buffer(_));
    assert_error!(variable(&rig, "table").read(|it| it.host_slice().map(drop)), Error::Buffer(_));
}

fn the_host_uses_a_managed_variable_in_place() {
    let mut rig = rig();
    let shared = variable(&rig, "shared");
    assert!(shared.is_managed() && !variable(&rig, "counter").is_managed());
    for (before, value) in [(5, 21), (42, 50)] {
        // SAFETY: it is managed, and no launch is unfinished.
        assert_eq!(unsafe { shared.as_ptr().replace(value) }, before);
        rig.launch("double_shared", one(), ());
        rig.queue.wait(None).unwrap();
    }
    assert_eq!(shared.to_vec().unwrap(), [100]);

    // SAFETY: the module outlives the borrow, and has no work.
    let borrowed =
        unsafe { hsa::Module::borrow_raw(rig.gpu.allocator(), rig.module.raw().next().unwrap()) };
    assert_eq!(borrowed.unwrap().variable::<u32>("shared").unwrap().as_ptr(), shared.as_ptr());
}
