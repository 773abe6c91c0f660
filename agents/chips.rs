//! What a PCI device id says about a GPU.

use crate::agents::Target;

impl Target {
    /// The processor of the AMD GPU with this PCI device id, if the id is known.
    ///
    /// Use it where Linux is too old to report the processor, or an override hides it. Otherwise
    /// ask the [`Agent`](crate::Agent) or the [`Node`](crate::Node), which know newer chips too.
    pub fn of_chip(device_id: u32) -> Option<Self> {
        Some(Self::parse(match device_id {
            0x1304..=0x131d => "gfx700",
            0x67a0..=0x67be => "gfx701",
            0x9870..=0x9877 | 0x98e4 => "gfx801",
            0x6920..=0x6939 => "gfx802",
            0x67c0..=0x67ff | 0x694c..=0x694f | 0x6980..=0x699f | 0x6fdf | 0x7300 | 0x730f => {
                "gfx803"
            }
            0x6860..=0x687f => "gfx900",
            0x15d8 | 0x15dd => "gfx902",
            0x69a0..=0x69af => "gfx904",
            0x66a0..=0x66af => "gfx906",
            0x7388..=0x7390 => "gfx908",
            0x7408..=0x7410 => "gfx90a",
            0x15e7 | 0x1636 | 0x1638 | 0x164c => "gfx90c",
            0x74a0..=0x74bd => "gfx942",
            0x75a0..=0x75b3 => "gfx950",
            0x7310..=0x731f => "gfx1010",
            0x7360..=0x7362 => "gfx1011",
            0x7340..=0x734f => "gfx1012",
            0x13f9..=0x13fe | 0x143f => "gfx1013",
            0x73a0..=0x73bf => "gfx1030",
            0x73c0..=0x73df => "gfx1031",
            0x73e0..=0x73ff => "gfx1032",
            0x1435 | 0x163f => "gfx1033",
            0x7420..=0x743f => "gfx1034",
            0x164d | 0x1681 => "gfx1035",
            0x13c0 | 0x164e => "gfx1036",
            0x7448..=0x745e => "gfx1100",
            0x7470..=0x747e => "gfx1101",
            0x7480..=0x7499 => "gfx1102",
            0x15bf | 0x15c8 | 0x1900 | 0x1901 => "gfx1103",
            0x150e => "gfx1150",
            0x1586 => "gfx1151",
            0x1114 => "gfx1152",
            0x7590 => "gfx1200",
            0x7550 | 0x7551 => "gfx1201",
            _ => return None,
        }))
    }
}

/// Whether a GPU is part of an APU, going by its PCI device id or else by its processor. A GPU that
/// neither identifies counts as discrete.
///
/// Use it for a GPU that you know only from a report. Otherwise ask
/// [`Agent::is_integrated`](crate::Agent::is_integrated) or
/// [`Node::is_integrated`](crate::Node::is_integrated), which know newer chips too.
pub fn is_integrated_chip(device_id: Option<u32>, target: Option<&Target>) -> bool {
    /// Its processor, gfx942, is in discrete cards too.
    const MI300A: u32 = 0x74a0;
    const ONLY_IN_APUS: [&str; 10] = [
        "gfx700", "gfx801", "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035",
        "gfx1036", "gfx1103",
    ];
    let of_chip = device_id.and_then(Target::of_chip);
    let processor = of_chip.as_ref().or(target).map_or("", Target::processor);
    device_id == Some(MI300A)
        || ONLY_IN_APUS.contains(&processor)
        || processor.starts_with("gfx115")
}
