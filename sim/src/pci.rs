//! The cards on the PCI bus, each behind a root port, with what amdgpu says of them there.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use hsa_sim_machine::{Defect, Gpu, Model, Setup};

const LANES: u32 = 16;
const SMALL_BAR: u64 = 256 << 20;
/// What the firmware of a Ryzen sets aside by default.
const SMALL_CARVE_OUT: u64 = 512 << 20;

/// A file's name in a device's folder, and its text.
type Attribute = (&'static str, String);

/// Writes the devices into the run's folder, `root`.
pub fn lay_out(setup: &Setup, root: &Path) -> io::Result<()> {
    let (gpus, bus) = (&setup.machine.gpus, root.join("sys/bus/pci/devices"));
    fs::create_dir_all(&bus)?;
    for (index, gpu) in gpus.iter().enumerate() {
        if gpus.iter().any(|other| other.shares_card_with(gpu) && other.location < gpu.location) {
            continue;
        }
        let has = |defect| setup.defects(index).any(|it| *it == defect);
        let generation = if has(Defect::SlowLink) { 1 } else { gpu.model.pcie_generation() };
        let lanes = if has(Defect::NarrowLink) { 4 } else { LANES };
        let (address, domain) = (address(gpu), gpu.domain);
        let port = format!(
            "devices/pci{domain:04x}:00/{domain:04x}:00:{:02x}.{}",
            index / 8 + 1,
            index % 8
        );
        let link = link(&gpu.model, generation, lanes);
        write(&root.join("sys").join(&port), link.clone())?;
        let own = (identity(&gpu.model).into_iter().chain(link).chain(memory(&gpu.model)))
            .chain(power_levels(&gpu.model, generation, lanes))
            .chain(errors(&gpu.model, has(Defect::EccErrors)));
        write(&root.join("sys").join(&port).join(&address), own)?;
        symlink(format!("../../../{port}/{address}"), bus.join(address))?;
    }
    Ok(())
}

fn write(folder: &Path, attributes: impl IntoIterator<Item = Attribute>) -> io::Result<()> {
    attributes.into_iter().try_for_each(|(name, text)| {
        let file = folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, text + "\n")
    })
}

fn address(gpu: &Gpu) -> String {
    let (bus, device, function) = (gpu.location >> 8, gpu.location >> 3 & 31, gpu.location & 7);
    format!("{:04x}:{bus:02x}:{device:02x}.{function}", gpu.domain)
}

fn identity(model: &Model) -> [Attribute; 3] {
    const VGA_CONTROLLER: u32 = 0x03_0000;
    const DISPLAY_CONTROLLER: u32 = 0x03_8000;
    const ACCELERATOR: u32 = 0x12_0000;
    let class = match model.target_version {
        90008 | 90010 => DISPLAY_CONTROLLER,
        90400..100_000 => ACCELERATOR,
        _ => VGA_CONTROLLER,
    };
    [("vendor", 0x1002, 6), ("device", model.device_id, 6), ("class", class, 8)]
        .map(|(name, value, width)| (name, format!("{value:#0width$x}")))
}

/// A Radeon slows its link down while it is idle, as it is here.
fn saves_power(model: &Model) -> bool {
    model.target_version >= 100_000 && !model.is_apu
}

fn gigatransfers(generation: u32) -> &'static str {
    ["2.5", "5.0", "8.0", "16.0", "32.0"][generation as usize - 1]
}

/// What each end says of a link that has trained to `generation` and `lanes`.
fn link(model: &Model, generation: u32, lanes: u32) -> [Attribute; 4] {
    let speed = |generation| format!("{} GT/s PCIe", gigatransfers(generation));
    [
        ("current_link_speed", speed(if saves_power(model) { 1 } else { generation })),
        ("current_link_width", lanes.to_string()),
        ("max_link_speed", speed(model.pcie_generation())),
        ("max_link_width", LANES.to_string()),
    ]
}

fn power_levels(model: &Model, generation: u32, lanes: u32) -> Option<Attribute> {
    let top = gigatransfers(generation);
    let levels = format!("0: 2.5GT/s, x{lanes} 78Mhz *\n1: {top}GT/s, x{lanes} 623Mhz ");
    saves_power(model).then_some(("pp_dpm_pcie", levels))
}

fn memory(model: &Model) -> [Attribute; 2] {
    let total = if model.uses_gtt() { SMALL_CARVE_OUT } else { model.memory };
    let visible = if model.large_bar { total } else { SMALL_BAR.min(total) };
    [("mem_info_vram_total", total.to_string()), ("mem_info_vis_vram_total", visible.to_string())]
}

fn errors(model: &Model, has_uncorrected: bool) -> Option<Attribute> {
    let counts = format!("ue: {}\nce: 3", if has_uncorrected { 2 } else { 0 });
    (model.ecc || has_uncorrected).then_some(("ras/umc_err_count", counts))
}
