//! What amdgpu and the PCI bus say of a card in sysfs: its link, its BAR and its errors.

use std::path::Path;
use std::{fs, io};

use super::line_of;
use crate::report::{Pcie, PcieRate};

/// The bytes of the card's memory that the host can map.
pub fn bar_bytes(device: &Path) -> Option<u64> {
    line_of(device.join("mem_info_vis_vram_total"))?.parse().ok()
}

/// The sum over the card's blocks that count errors, if any does.
pub fn uncorrected_errors(device: &Path) -> Option<u64> {
    let counts = fs::read_dir(device.join("ras")).ok()?.flatten().filter_map(|file| {
        let name = file.file_name().into_string().ok()?;
        let text = (name.ends_with("_err_count") || name.starts_with("aca_"))
            .then(|| line_of(file.path()))??;
        text.lines().find_map(|line| line.strip_prefix("ue:"))?.trim().parse::<u64>().ok()
    });
    counts.reduce(u64::saturating_add)
}

/// The narrowest link on the way to the host, of those below their devices' rates if there are any.
///
/// Most cards have a switch of their own, so the GPU's own link always looks whole. A device's
/// folder lies within its port's, and links join every other pair of folders.
pub fn pcie(device: &Path) -> Option<Pcie> {
    let under_load = rate_under_load(device);
    let lower_ends = std::iter::successors(Some(device.to_owned()), |end| Some(end.join("../..")));
    let links = lower_ends.take(8).map_while(|end| {
        let (device, slot) = (rate(&end, "max")?, rate(&end.join(".."), "max"));
        let possible = device.limited_to(slot.unwrap_or(device));
        let running = under_load
            .map_or_else(|| rate(&end, "current"), |top| Some(possible.limited_to(top)))?;
        Some(Pcie { running, device, slot })
    });
    links.min_by_key(|Pcie { running, device, .. }| {
        (!running.is_below(*device), running.lanes.saturating_mul(running.speed_mt_per_s))
    })
}

/// The top rate of a card that slows its link down while it is idle, so that the current rate
/// says nothing. `None` for a card that keeps one rate.
fn rate_under_load(device: &Path) -> Option<PcieRate> {
    let text = match fs::read_to_string(device.join("pp_dpm_pcie")) {
        Ok(text) => text,
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidInput) =>
        {
            return None;
        }
        // The card is asleep, which is as idle as it gets.
        Err(_) => return Some(PcieRate { lanes: u64::MAX, speed_mt_per_s: u64::MAX }),
    };
    // Each line is like `1: 16.0GT/s, x16 619Mhz *`.
    let level = |line: &str| {
        let (speed, rest) = line.split_once(':')?.1.split_once(", x")?;
        let lanes = rest.split_whitespace().next()?.parse().ok()?;
        Some(PcieRate { lanes, speed_mt_per_s: megatransfers(speed)? })
    };
    let levels = Vec::from_iter(text.lines().filter_map(level));
    levels.last().copied().filter(|top| levels[0] != *top)
}

/// `which` is `current` or `max`. A virtual function or a virtual machine's port has no rate.
fn rate(folder: &Path, which: &str) -> Option<PcieRate> {
    let read = |what| line_of(folder.join(format!("{which}_link_{what}")));
    let lanes = read("width")?.parse().ok().filter(|lanes| (1..=32).contains(lanes))?;
    Some(PcieRate { lanes, speed_mt_per_s: megatransfers(&read("speed")?)? })
}

/// 16,000 for `16.0 GT/s PCIe`.
fn megatransfers(speed: &str) -> Option<u64> {
    Some((speed.split_once("GT/s")?.0.trim().parse::<f64>().ok()? * 1000.0) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The link of a GPU behind its card's own switch, whose upstream port has these rates.
    fn behind_a_switch(
        current: (&str, u32),
        slot: (&str, u32),
        levels: Option<&str>,
    ) -> Option<String> {
        let (top, whole) = (tempfile::tempdir().unwrap(), ("16.0 GT/s PCIe", 16));
        let mut folder = top.path().join("bus");
        for rates in [[current, slot], [current, whole], [whole, whole], [whole, whole]] {
            folder.push("device");
            fs::create_dir_all(&folder).unwrap();
            for (which, (speed, lanes)) in ["current", "max"].into_iter().zip(rates) {
                fs::write(folder.join(format!("{which}_link_speed")), speed).unwrap();
                fs::write(folder.join(format!("{which}_link_width")), lanes.to_string()).unwrap();
            }
        }
        levels.inspect(|levels| fs::write(folder.join("pp_dpm_pcie"), levels).unwrap());
        pcie(&folder).map(|link| link.running.to_string())
    }

    #[test]
    fn the_link_that_counts_is_the_cards_edge_under_load() {
        let (whole, idle, old) = (("16.0 GT/s PCIe", 16), ("2.5 GT/s PCIe", 1), ("8 GT/s", 8));
        let saving = Some("0: 2.5GT/s, x1 81Mhz *\n1: 16.0GT/s, x16 619Mhz \n");
        let fixed = Some("0: 16.0GT/s, x16 81Mhz *\n1: 16.0GT/s, x16 619Mhz \n");
        for (current, slot, levels, running) in [
            (whole, whole, None, "x16 at 16 GT/s"),
            (idle, whole, None, "x1 at 2.5 GT/s"),
            (idle, whole, fixed, "x1 at 2.5 GT/s"),
            (idle, whole, saving, "x16 at 16 GT/s"),
            (idle, old, saving, "x8 at 8 GT/s"),
            (("Unknown", 0), whole, None, "x16 at 16 GT/s"),
        ] {
            assert_eq!(behind_a_switch(current, slot, levels).as_deref(), Some(running));
        }
    }
}
