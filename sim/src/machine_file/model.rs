//! What a reported GPU is. What the report lacks comes from the most similar GPU that is known.

use anyhow::{Context, Result, ensure};
use hsa_info::report::{Agent, Report};
use hsa_sim_machine::{Machine, Model};

use super::facts::Facts;

/// ROCr has room for so many, and writes past that room if there are more.
const CACHE_LEVELS: u64 = 4;

/// The GPU that `facts` are about, on `host` and after the `earlier` ones.
pub fn build(
    report: &Report,
    mut facts: Facts<'_>,
    host: &Machine,
    earlier: &[Model],
) -> Result<Model> {
    let gpu = facts.agent;
    let processor = report.true_processor(gpu).unwrap_or_else(|| gpu.processor());
    let version = target_version(&processor)
        .with_context(|| format!("{processor:?} is not a processor such as gfx90a"))?;
    let chip = gpu.chip_id.and_then(|chip| u32::try_from(chip).ok());
    let is_twin = |model: &&Model| {
        model.target_version == version && chip.is_none_or(|chip| chip == model.device_id)
    };
    let mut model = (earlier.iter().rfind(is_twin).cloned())
        .or_else(|| Model::nearest(version, chip))
        .unwrap_or_else(|| Model::typical(version));
    identify(&mut model, &mut facts)?;
    size_shaders(&mut model, &mut facts)?;
    size_memory(&mut model, &mut facts, host)?;
    size_caches(&mut model, &mut facts)?;
    count_engines(&mut model, &mut facts)?;
    Ok(model)
}

/// The driver's number for a processor, whose name ends with two hexadecimal digits.
pub fn target_version(processor: &str) -> Option<u32> {
    // ROCr can give the first revision of gfx1250 a name of its own.
    let digits = processor.strip_prefix("gfx")?.trim_end_matches("-strict");
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let major: u32 = major.parse().ok().filter(|major| (7..64).contains(major))?;
    let mut rest = rest.chars().map(|digit| digit.to_digit(16));
    Some(major * 10_000 + rest.next()?? * 100 + rest.next()??)
}

fn identify(model: &mut Model, facts: &mut Facts<'_>) -> Result<()> {
    let gpu = facts.agent;
    model.name = facts.name(gpu.product_name.as_deref(), &model.name)?;
    model.device_id = facts.figure("chip id", gpu.chip_id, 1..=0xffff, model.device_id)?;
    model.revision = facts.figure("revision", gpu.asic_revision, 0..=15, model.revision)?;
    model.is_apu = facts.take("whether it is an APU", gpu.apu, model.is_apu);
    let mut firmware = |version, guess| facts.figure("firmware", version, 0..=u32::MAX, guess);
    model.firmware = firmware(gpu.firmware_version, model.firmware)?;
    model.sdma_firmware = firmware(gpu.sdma_firmware_version, model.sdma_firmware)?;
    // Only some processors have the feature, so a target without it tells nothing.
    if let Some((_, sign)) = gpu.target.as_deref().and_then(|id| id.split_once(":sramecc")) {
        model.ecc = sign.starts_with('+');
    }
    Ok(())
}

/// ROCr divides by most of these, and by their quotients.
fn size_shaders(model: &mut Model, facts: &mut Facts<'_>) -> Result<()> {
    let gpu = facts.agent;
    model.mhz = facts.figure("clock rate", gpu.max_clock_mhz, 0..=20_000, model.mhz)?;
    let units = facts.figure("compute units", gpu.compute_units, 1..=1024, model.compute_units)?;
    let guess = model.shader_engines * units / model.compute_units;
    let engines = facts.figure("shader engines", gpu.shader_engines, 1..=units.min(128), guess)?;
    let arrays = 1..=(units / engines).min(4);
    model.arrays_per_engine = facts.figure(
        "shader arrays",
        gpu.shader_arrays_per_engine,
        arrays,
        model.arrays_per_engine,
    )?;
    (model.compute_units, model.shader_engines) = (units, engines);

    let simds = model.simds_per_compute_unit;
    let simds = facts.figure("SIMDs per compute unit", gpu.simds_per_compute_unit, 1..=8, simds)?;
    let (waves, guess) = (gpu.max_waves_per_compute_unit, simds * model.waves_per_simd);
    let waves = facts.figure("waves per compute unit", waves, simds..=256, guess)?;
    (model.simds_per_compute_unit, model.waves_per_simd) = (simds, waves / simds);

    let size = facts.take("wave size", gpu.wavefront_size, model.wave_size.into());
    ensure!(matches!(size, 32 | 64), "wave size: {size} is neither 32 nor 64");
    model.wave_size = size as u32;
    Ok(())
}

fn size_memory(model: &mut Model, facts: &mut Facts<'_>, host: &Machine) -> Result<()> {
    let gpu = facts.agent;
    // The driver lets APUs share half of the host's memory.
    let apu_share =
        host.cpus.iter().map(|cpu| cpu.memory).sum::<u64>() / 2 / host.cpus.len() as u64;
    let guess = if model.is_apu { apu_share & !0xfff } else { model.memory };
    let bytes = gpu.memory_bytes.filter(|_| !has_full_profile(gpu));
    model.memory = facts.figure("memory size", bytes, 16 << 20..=1 << 40, guess)?;
    model.is_carved_out = model.is_apu && gpu.shares_host_memory == Some(false);
    let mut bus = |figure, guess| facts.figure("memory bus", figure, 0..=1 << 16, guess);
    model.memory_width = bus(gpu.memory_bus_bits, model.memory_width)?;
    model.memory_mhz = bus(gpu.max_memory_clock_mhz, model.memory_mhz)?;
    model.coherent_host_access =
        facts.take("host coherence", gpu.coherent_host_access, model.coherent_host_access);

    let group = gpu.pools.iter().find(|pool| pool.segment.as_deref() == Some("group"));
    let kib = group.and_then(|pool| pool.size_bytes).map(|bytes| bytes >> 10);
    model.group_memory_kib = facts.figure("group memory", kib, 1..=1024, model.group_memory_kib)?;
    Ok(())
}

/// Such a GPU shared the CPU's node and page tables, and had no memory. Linux 6.6 ended that.
pub fn has_full_profile(gpu: &Agent) -> bool {
    gpu.profile.as_deref() == Some("full")
}

fn size_caches(model: &mut Model, facts: &mut Facts<'_>) -> Result<()> {
    let gpu = facts.agent;
    let mut sizes = Vec::new();
    for cache in &gpu.caches {
        let level = facts.figure("cache level", Some(cache.level), 1..=CACHE_LEVELS, 1)? as usize;
        sizes.resize(sizes.len().max(level), 0);
        let kib = Some(cache.size_bytes >> 10);
        sizes[level - 1] = facts.figure("KiB of cache", kib, 1..=2 << 20, 1)?;
    }
    let reported = Some(sizes).filter(|sizes| !sizes.is_empty());
    model.caches_kib = facts.take("caches", reported, model.caches_kib.clone());
    model.cache_line =
        facts.figure("cache line", gpu.cache_line_bytes, 0..=4096, model.cache_line)?;
    Ok(())
}

fn count_engines(model: &mut Model, facts: &mut Facts<'_>) -> Result<()> {
    let gpu = facts.agent;
    // From MI300 on, a die has four shader engines and two copy engines, and a partition has any
    // number of dies.
    if (90400..100_000).contains(&model.target_version) {
        let most = model.shader_engines.min(8);
        model.dies = facts.figure("dies", gpu.compute_dies, 1..=most, model.shader_engines / 4)?;
        model.xgmi_sdma_engines = 2 * model.dies - 2;
    }
    let mut engines = |count, range, guess| facts.figure("copy engines", count, range, guess);
    model.sdma_engines = engines(gpu.sdma_engines, 1..=16, model.sdma_engines)?;
    model.xgmi_sdma_engines = engines(gpu.xgmi_sdma_engines, 0..=16, model.xgmi_sdma_engines)?;
    model.global_wave_sync =
        facts.take("cooperative queues", gpu.cooperative_queues, model.global_wave_sync);
    Ok(())
}
