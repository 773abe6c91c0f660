//! Agents and their attributes.

use hsa::{
    Agent, AgentKind, Cache, Endianness, Error, Features, Gpu, Instance, Isa, MachineModel, Pool,
    Profile, RoundingMode, Status,
};
use hsa_core::attribute::{Answer, Row, Subject};

use crate::rig::{cpu, gpu, gpus, runtime};

tests! {
    the_runtime_describes_itself,
    gpus_describe_themselves,
    the_first_isa_is_the_gpus_own,
    a_refused_attribute_fails_alone,
    no_attribute_writes_past_its_type,
    only_a_gpu_is_a_gpu,
}

fn the_runtime_describes_itself() {
    let runtime = runtime();
    assert_eq!(runtime.version_major().unwrap(), 1);
    assert_eq!(runtime.endianness().unwrap(), Endianness::LITTLE);
    assert_eq!(runtime.machine_model().unwrap(), MachineModel::LARGE);
    assert!(runtime.timestamp().unwrap() <= runtime.timestamp().unwrap());
    let extensions = runtime.extensions().unwrap();
    assert!(extensions.contains(hsa::sys::HSA_EXTENSION_AMD_PROFILER));
    assert!(!extensions.contains(hsa::sys::hsa_extension_t(5000)));
    assert!(runtime.library_path().is_file());
}

fn gpus_describe_themselves() {
    for gpu in gpus() {
        assert_eq!(gpu.kind().unwrap(), AgentKind::GPU);
        assert_eq!(gpu.vendor_name().unwrap(), "AMD");
        assert_eq!(gpu.features().unwrap(), Features::KERNEL_DISPATCH);
        assert!(gpu.uuid().unwrap().starts_with("GPU-"));
        assert_eq!(gpu.workgroup_max_dimensions().unwrap(), [1024; 3]);
        assert_eq!(
            gpu.to_string(),
            format!("{} (node {})", gpu.name().unwrap(), gpu.node().unwrap())
        );
        // The two attributes of a cache's size have different units in ROCr.
        let level_1 =
            gpu.caches().unwrap().into_iter().find(|cache| cache.level().unwrap() == 1).unwrap();
        assert_eq!(level_1.size().unwrap(), u64::from(gpu.cache_sizes().unwrap()[0]));
    }
}

fn the_first_isa_is_the_gpus_own() {
    let gpu = gpu();
    let isa = &gpu.isas().unwrap()[0];
    let target = gpu.target().unwrap().unwrap();
    assert_eq!(target.processor(), gpu.name().unwrap());
    assert_eq!(isa.name().unwrap(), format!("amdgcn-amd-amdhsa--{target}"));
    assert_eq!(isa.machine_models().unwrap(), [MachineModel::LARGE]);
    assert_eq!(isa.profiles().unwrap(), [Profile::BASE]);
    assert_eq!(isa.rounding_modes().unwrap(), [RoundingMode::NEAR]);
    assert!(matches!(isa.wavefront_sizes().unwrap()[..], [32 | 64]));
    assert_eq!(cpu().target().unwrap(), None);
}

fn a_refused_attribute_fails_alone() {
    let cpu = cpu();
    assert_error!(
        cpu.free_memory(),
        Error::Attribute { status: Status::INVALID_ARGUMENT, .. },
        "HSA_AMD_AGENT_INFO_MEMORY_AVAIL",
        cpu.to_string()
    );
    assert_eq!(cpu.vendor_name().unwrap(), "CPU");
}

/// Asks twice over different guard bytes, since ROCr may write either. A number must also be
/// written whole.
fn check_sizes(subject: &impl Subject, table: &[Row]) {
    let mut answered = 0;
    for &(name, id, size) in table {
        let written = |guard| {
            let mut answer = Answer([guard; 256]);
            // SAFETY: no attribute in the tables is over 128 bytes.
            Status::check(unsafe { subject.get_info(id, answer.0.as_mut_ptr().cast()) }).ok()?;
            Some(answer.0.iter().rposition(|&byte| byte != guard).map_or(0, |last| last + 1))
        };
        if let Some(written) = written(0xa5).max(written(0x5a)) {
            let is_text = size == 64;
            assert!(
                written == size || (is_text && written < size),
                "{name} of {subject} wrote {written} bytes of {size}"
            );
            answered += 1;
        }
    }
    assert!(answered > table.len() / 2, "{subject} answered only {answered} attributes");
}

fn no_attribute_writes_past_its_type() {
    check_sizes(&*runtime(), Instance::ATTRIBUTES);
    for agent in [cpu(), gpu().agent().clone()] {
        check_sizes(&agent, Agent::ATTRIBUTES);
        agent.caches().unwrap().iter().for_each(|cache| check_sizes(cache, Cache::ATTRIBUTES));
        agent.isas().unwrap().iter().for_each(|isa| check_sizes(isa, Isa::ATTRIBUTES));
        Pool::all(&agent).unwrap().iter().for_each(|pool| check_sizes(pool, Pool::ATTRIBUTES));
    }
}

fn only_a_gpu_is_a_gpu() {
    let cpu = cpu();
    assert_error!(Gpu::new(&cpu), Error::NotGpu { .. }, cpu.to_string());
    assert_error!(hsa::RawQueue::new(&cpu, 64), Error::NotGpu { .. });
    assert_error!(hsa::Allocator::new(&cpu), Error::NotGpu { .. });
}
