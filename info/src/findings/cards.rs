//! Cards whose link, BAR or memory is not what it should be.

use crate::report::{Agent, Finding, Pcie, Report, Severity};
use crate::words::{self, count, group_by, size};

pub fn ecc_errors(report: &Report) -> Vec<Finding> {
    Vec::from_iter(report.gpus().filter_map(|gpu| {
        let errors = gpu.uncorrected_errors.filter(|&errors| errors > 0)?;
        let evidence = format!(
            "{} has had {} that ECC could not correct, so results may have been wrong",
            words::agents([gpu]),
            count(errors as usize, "error")
        );
        let remedy = "Read `sudo dmesg | grep -i -e ras -e amdgpu`, and reset the GPU or reboot, which \
                      retires the bad pages. If errors come back, have the card replaced";
        Some(Severity::Warning.finding("ecc-errors", evidence, remedy).about([gpu]))
    }))
}

pub fn pcie_links(report: &Report) -> Vec<Finding> {
    let describe = |&Pcie { running, device, slot }: &Pcie| {
        let possible = device.limited_to(slot.unwrap_or(device));
        if running.is_below(possible) {
            let whose = if slot.is_some() { "both of its ends" } else { "the device" };
            let remedy = match slot {
                Some(_) => {
                    "Reseat the card and any riser, and see that the firmware neither caps the \
                            slot's generation nor gives its lanes to another slot"
                }
                None => {
                    "The slot's own limits do not show here, so see to it on the host, with `lspci -vv`"
                }
            };
            Some((format!("runs {running}, and {whose} can do {possible}"), remedy))
        } else {
            let remedy = "Nothing is broken. Copies would be faster in a wider or newer slot, if there is one";
            let evidence = format!(
                "runs {running}, which is all that the slot offers. The device can do {device}"
            );
            running.is_below(device).then_some((evidence, remedy))
        }
    };
    let slow = report.gpus().filter_map(|gpu| Some((describe(gpu.pcie.as_ref()?)?, gpu)));
    Vec::from_iter(group_by(slow).into_iter().map(|((evidence, remedy), gpus)| {
        let evidence =
            format!("the PCIe link to {} {evidence}", words::agents(gpus.iter().copied()));
        Severity::Warning.finding("pcie-link", evidence, remedy).about(gpus)
    }))
}

pub fn small_bars(report: &Report) -> Vec<Finding> {
    // The runtime's pool is a little smaller than the memory that a large BAR shows.
    let small = report.gpus().filter(|gpu| !gpu.is_old()).filter_map(|gpu| {
        let (bar, memory) = gpu.bar_bytes.zip(gpu.memory_bytes)?;
        (bar < memory / 10 * 9).then_some(((bar, memory), gpu))
    });
    let finding = |((bar, memory), gpus): (_, Vec<&Agent>)| {
        let evidence = format!(
            "{} has a small BAR, which shows {} of its {}. Neither the host nor a GPU on PCIe can \
             use its memory directly",
            words::agents(gpus.iter().copied()),
            size(bar),
            size(memory)
        );
        let remedy =
            "In the firmware, switch on Above 4G Decoding and Resizable BAR, and switch off CSM";
        Severity::Warning.finding("small-bar", evidence, remedy).about(gpus)
    };
    group_by(small).into_iter().map(finding).collect()
}
