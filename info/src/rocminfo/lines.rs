//! The lines of each section of rocminfo 7.2.4, in order.

use super::forms::Number::{Decimal, Hex, HexKib, Kib, Mhz, Ticks};
use super::forms::{Flag, Form, OneOf, SomeOf, Text, Words};
use crate::report::{Agent, Cache, Grain, Isa, Kind, Pool, System, UnknownLine};

pub struct Line<T> {
    /// The field that it shows, which places the unknown lines after it.
    pub key: &'static str,
    /// Its label, then those of older versions.
    pub labels: &'static [&'static str],
    pub layout: Layout,
    /// The value, or `None` to leave the line out.
    pub show: fn(&T) -> Option<String>,
    /// Stores a value, unless it is not understood.
    pub read: fn(&mut T, &str) -> Option<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Spaces follow the value.
    Padded,
    Bare,
    /// Padded, and indented under the heading before it.
    Nested,
}

/// A part of the text with lines of its own.
pub trait Section: Sized + 'static {
    const LINES: &[Line<Self>];
    fn unknown_lines(&self) -> &[UnknownLine];
    fn unknown_lines_mut(&mut self) -> &mut Vec<UnknownLine>;
}

macro_rules! section {
    ($name:ident: $($line:expr,)*) => {
        impl Section for $name {
            const LINES: &[Line<Self>] = &[$($line),*];

            fn unknown_lines(&self) -> &[UnknownLine] {
                &self.unknown_lines
            }

            fn unknown_lines_mut(&mut self) -> &mut Vec<UnknownLine> {
                &mut self.unknown_lines
            }
        }
    };
}

macro_rules! field {
    ($($label:literal)|+, $field:ident, $form:expr) => { field!($($label)|+, $field, $form, Padded) };
    ($($label:literal)|+, $field:ident, $form:expr, $layout:ident) => {
        Line {
            key: stringify!($field),
            labels: &[$($label),+],
            layout: Layout::$layout,
            show: |it| Some($form.show(it.$field.as_ref()?)),
            read: |it, text| $form.read(text).map(|value| it.$field = Some(value)),
        }
    };
}

macro_rules! heading {
    ($label:literal, $key:ident, $is_shown:expr) => {
        Line {
            key: stringify!($key),
            labels: &[$label],
            layout: Layout::Bare,
            show: |it| $is_shown(&it.$key).then(String::new),
            read: |_, text| text.is_empty().then_some(()),
        }
    };
}

macro_rules! dimension {
    ($label:literal, $field:ident[$index:literal]) => {
        Line {
            key: concat!(stringify!($field), ".", $label),
            labels: &[$label],
            layout: Layout::Nested,
            show: |it| Some(Hex.show(it.$field.get($index)?)),
            read: |it, text| {
                Hex.read(text)
                    .filter(|_| it.$field.len() == $index)
                    .map(|size| it.$field.push(size))
            },
        }
    };
}

macro_rules! cache {
    ($label:literal, $level:literal) => {
        Line {
            key: concat!("caches.", $level),
            labels: &[$label],
            layout: Layout::Nested,
            show: |agent| show_cache(agent, $level),
            read: |agent, text| {
                HexKib
                    .read(text)
                    .map(|size_bytes| agent.caches.push(Cache { level: $level, size_bytes }))
            },
        }
    };
}

const TRUTH: Flag = Flag("TRUE", "FALSE");
const YES_NO: Flag = Flag("YES", "NO");
const FEATURE: SomeOf = SomeOf {
    words: &[("kernel_dispatch", "KERNEL_DISPATCH"), ("agent_dispatch", "AGENT_DISPATCH")],
    separator: " & ",
    none: "None specified",
};
const FEATURES: SomeOf = SomeOf {
    words: &[("kernel_dispatch", "KERNEL_DISPATCH "), ("agent_dispatch", "AGENT_DISPATCH")],
    separator: "",
    none: "None",
};
const PROFILE: Words =
    &[("base", "BASE_PROFILE"), ("full", "FULL_PROFILE"), ("unknown", "Unknown")];
const ROUNDING_MODE: Words = &[("zero", "ZERO"), ("near", "NEAR"), ("default", "Not Supported")];
const QUEUE_KIND: Words = &[("multi", "MULTI"), ("single", "SINGLE"), ("unknown", "Unknown")];
const MACHINE_MODELS: Words =
    &[("small", "HSA_MACHINE_MODEL_SMALL "), ("large", "HSA_MACHINE_MODEL_LARGE")];
const PROFILES: Words = &[("base", "HSA_PROFILE_BASE "), ("full", "HSA_PROFILE_FULL")];
const ROUNDING_MODES: Words = &[("default", "DEFAULT "), ("zero", "ZERO "), ("near", "NEAR")];

section! { System:
    field!("Runtime Version:", runtime_version, Text, Bare),
    field!("Runtime Ext Version:", extension_version, Text, Bare),
    field!("System Timestamp Freq.:", timestamp_frequency_hz, Mhz, Bare),
    field!("Sig. Max Wait Duration:", signal_max_wait_ticks, Ticks, Bare),
    field!("Machine Model:", machine_model, OneOf(&[("small", "SMALL"), ("large", "LARGE")])),
    field!("System Endianness:", endianness, OneOf(&[("little", "LITTLE"), ("big", "BIG")])),
    field!("Mwaitx:", mwaitx, Flag("ENABLED", "DISABLED"), Bare),
    field!("XNACK enabled:", xnack, YES_NO, Bare),
    field!("DMAbuf Support:", dmabuf, YES_NO, Bare),
    field!("VMM Support:", vmm, YES_NO, Bare),
}

section! { Agent:
    Line {
        key: "name",
        labels: &["Name:"],
        layout: Layout::Padded,
        show: |agent| Some(agent.name.clone()),
        read: |agent, text| Text.read(text).map(|name| agent.name = name),
    },
    field!("Uuid:", uuid, Text),
    field!("Marketing Name:", product_name, Text),
    field!("Vendor Name:", vendor_name, Text),
    Line { key: "feature", ..field!("Feature:", features, FEATURE) },
    field!("Profile:", profile, OneOf(PROFILE)),
    field!("Float Round Mode:", rounding_mode, OneOf(ROUNDING_MODE)),
    field!("Max Queue Number:", max_queues, Hex),
    field!("Queue Min Size:", queue_min_size, Hex),
    field!("Queue Max Size:", queue_max_size, Hex),
    field!("Queue Type:", queue_kind, OneOf(QUEUE_KIND)),
    field!("Node:", node, Decimal),
    field!("Device Type:", kind, DeviceType),
    heading!("Cache Info:", caches, always),
    cache!("L1:", 1),
    cache!("L2:", 2),
    cache!("L3:", 3),
    cache!("L4:", 4),
    field!("Chip ID:", chip_id, Hex),
    field!("ASIC Revision:", asic_revision, Hex),
    field!("Cacheline Size:", cache_line_bytes, Hex),
    field!("Max Clock Freq. (MHz):" | "Max Clock Frequency (MHz):", max_clock_mhz, Decimal),
    field!("BDFID:", pci_bdf, Decimal),
    field!("Internal Node ID:", internal_node, Decimal),
    field!("Compute Unit:", compute_units, Decimal),
    field!("SIMDs per CU:", simds_per_compute_unit, Decimal),
    field!("Shader Engines:", shader_engines, Decimal),
    field!("Shader Arrs. per Eng.:", shader_arrays_per_engine, Decimal),
    field!("WatchPts on Addr. Ranges:", watch_points, Decimal),
    field!("Coherent Host Access:", coherent_host_access, TRUTH),
    field!("Memory Properties:", memory_properties, SomeOf::new(&[("apu", "APU")]), Bare),
    field!("Features:", features, FEATURES, Bare),
    field!("Fast F16 Operation:", fast_f16, TRUTH),
    field!("Wavefront Size:", wavefront_size, Hex),
    field!("Workgroup Max Size:", workgroup_max_size, Hex),
    heading!("Workgroup Max Size per Dimension:", workgroup_max_dimensions, if_any),
    dimension!("x", workgroup_max_dimensions[0]),
    dimension!("y", workgroup_max_dimensions[1]),
    dimension!("z", workgroup_max_dimensions[2]),
    field!("Max Waves Per CU:" | "Waves Per CU:", max_waves_per_compute_unit, Hex),
    field!("Max Work-item Per CU:", max_work_items_per_compute_unit, Hex),
    field!("Grid Max Size:", grid_max_size, Hex),
    heading!("Grid Max Size per Dimension:", grid_max_dimensions, if_any),
    dimension!("x", grid_max_dimensions[0]),
    dimension!("y", grid_max_dimensions[1]),
    dimension!("z", grid_max_dimensions[2]),
    field!("Max fbarriers/Workgrp:" | "Max number Of fbarriers Per Workgroup:", fbarrier_max_size, Decimal),
    field!("Packet Processor uCode::", firmware_version, Decimal),
    field!("SDMA engine uCode::", sdma_firmware_version, Decimal),
    field!("IOMMU Support::", iommu, OneOf(&[("v2", "V2"), ("none", "None")])),
    heading!("Pool Info:", pools, always),
    heading!("ISA Info:", isas, always),
}

section! { Pool:
    Line {
        key: "segment",
        labels: &["Segment:"],
        layout: Layout::Padded,
        show: show_segment,
        read: read_segment,
    },
    field!("Size:", size_bytes, HexKib),
    field!("Allocatable:", allocatable, TRUTH),
    field!("Alloc Granule:", granule_bytes, Kib),
    field!("Alloc Recommended Granule:", recommended_granule_bytes, Kib),
    field!("Alloc Alignment:", alignment_bytes, Kib),
    field!("Accessible by all:" | "Acessible by all:", accessible_by_all, TRUTH),
}

section! { Isa:
    field!("Name:", name, Text),
    field!("Machine Models:", machine_models, SomeOf::new(MACHINE_MODELS)),
    field!("Profiles:", profiles, SomeOf::new(PROFILES)),
    field!("Default Rounding Mode:", rounding_modes, SomeOf::new(ROUNDING_MODES)),
    field!("Default Rounding Mode:", base_rounding_modes, SomeOf::new(ROUNDING_MODES)),
    field!("Fast f16:", fast_f16, TRUTH),
    field!("Workgroup Max Size:", workgroup_max_size, Hex),
    heading!("Workgroup Max Size per Dimension:", workgroup_max_dimensions, if_any),
    dimension!("x", workgroup_max_dimensions[0]),
    dimension!("y", workgroup_max_dimensions[1]),
    dimension!("z", workgroup_max_dimensions[2]),
    field!("Grid Max Size:", grid_max_size, Hex),
    heading!("Grid Max Size per Dimension:", grid_max_dimensions, if_any),
    dimension!("x", grid_max_dimensions[0]),
    dimension!("y", grid_max_dimensions[1]),
    dimension!("z", grid_max_dimensions[2]),
    field!("FBarrier Max Size:", fbarrier_max_size, Decimal),
}

fn always<T>(_: &[T]) -> bool {
    true
}

fn if_any<T>(items: &[T]) -> bool {
    !items.is_empty()
}

fn show_cache(agent: &Agent, level: u64) -> Option<String> {
    let size = agent.caches.iter().find(|cache| cache.level == level)?.size_bytes;
    Some(HexKib.show(&size.saturating_mul(if agent.caches_inflated { 1024 } else { 1 })))
}

struct DeviceType;

impl Form for DeviceType {
    type Value = Kind;

    fn show(&self, kind: &Kind) -> String {
        match kind {
            Kind::Cpu => "CPU",
            Kind::Gpu => "GPU",
            _ => "DSP",
        }
        .into()
    }

    fn read(&self, text: &str) -> Option<Kind> {
        [Kind::Cpu, Kind::Gpu, Kind::Dsp].into_iter().find(|kind| self.show(kind) == text)
    }
}

const GLOBAL: &str = "GLOBAL; FLAGS:";
const OTHER_SEGMENT: OneOf = OneOf(&[
    ("read_only", "READONLY"),
    ("private", "PRIVATE"),
    ("group", "GROUP"),
    ("unknown", "Not Supported"),
]);
const POOL_FLAGS: SomeOf = SomeOf {
    words: &[
        ("kernarg", "KERNARG"),
        ("fine", "FINE GRAINED"),
        ("coarse", "COARSE GRAINED"),
        ("extended", "EXTENDED FINE GRAINED"),
    ],
    separator: ", ",
    none: "",
};

fn show_segment(pool: &Pool) -> Option<String> {
    let segment = pool.segment.as_ref()?;
    if segment != "global" {
        return Some(OTHER_SEGMENT.show(segment));
    }
    let flags = pool.kernarg.then_some("kernarg").into_iter().chain(pool.grain.map(Grain::word));
    Some(format!("{GLOBAL} {}", POOL_FLAGS.show(&flags.map(String::from).collect())))
}

fn read_segment(pool: &mut Pool, text: &str) -> Option<()> {
    let Some(flags) = text.strip_prefix(GLOBAL) else {
        return OTHER_SEGMENT.read(text).map(|segment| pool.segment = Some(segment));
    };
    let flags = POOL_FLAGS.read(flags.trim_start())?;
    let has = |word: &str| flags.iter().any(|flag| flag == word);
    let mut grains = Grain::ALL.into_iter().filter(|grain| has(grain.word()));
    let (grain, None) = (grains.next(), grains.next()) else { return None };
    (pool.segment, pool.grain, pool.kernarg) = (Some("global".into()), grain, has("kernarg"));
    Some(())
}
