//! Agents and their attributes.

use hsa::{
    AgentKind, Endianness, Error, Features, Gpu, MachineModel, Profile, RoundingMode, Status,
};

use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, cpu, gpu, gpus, one, runtime};

tests! {
    the_runtime_describes_itself,
    gpus_describe_themselves,
    the_first_isa_is_the_gpus_own,
    a_refused_attribute_fails_alone,

    only_a_gpu_is_a_gpu,
    a_lost_gpu_is_not_asked_for_its_aql_extensions,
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

fn only_a_gpu_is_a_gpu() {
    let cpu = cpu();
    assert_error!(Gpu::new(&cpu), Error::NotGpu { .. }, cpu.to_string());
    assert_error!(hsa::RawQueue::new(&cpu, 64), Error::NotGpu { .. });
    assert_error!(hsa::Allocator::new(&cpu), Error::NotGpu { .. });
}

/// The newest ROCr would send the GPU a packet, and wait for it for ever.
fn a_lost_gpu_is_not_asked_for_its_aql_extensions() {
    Child::simulated(&["--inject", "0=fault@nothing"]).run(|| {
        let mut rig = Rig::on(gpus().swap_remove(0), LONG);
        if let Err(Error::Attribute { .. }) = cpu().aql_extensions() {
            skip("this ROCr lacks the attribute");
        }
        rig.gpu.aql_extensions().unwrap();
        rig.launch("nothing", one(), ());
        assert_error!(rig.queue.wait(LONG), Error::Failed { .. });
        assert_error!(rig.gpu.aql_extensions(), Error::Failed { .. });
    });
}
