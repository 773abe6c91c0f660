//! A file's contents for people.

use std::mem;

use anyhow::Result;
use hsa::{ArgumentInfo, CodeFormat, CodeObject, KernelInfo};

use super::listing::{Entry, Listing};
use crate::page::Page;
use crate::words::{count, size};

pub fn print(listing: &Listing<'_>, page: &mut Page) -> Result<()> {
    let (is_archive, mut is_first) = (listing.file.format() == CodeFormat::Kpack, true);
    let mut print = |entry: Entry, has_many: bool| {
        if !mem::take(&mut is_first) {
            page.line("");
        }
        let bundle = match (is_archive, has_many) {
            (true, _) => format!(" in {}", entry.id),
            (_, true) => format!(" in bundle {}", entry.bundle),
            _ => String::new(),
        };
        let name = entry.target.as_ref().unwrap_or(&entry.id);
        page.line(format_args!("{name}{bundle}: {}", summary(&entry)));
        entry.code.iter().for_each(|code| contents(code, page));
    };
    // The first bundle is numbered only if another follows, so its entries wait until that is known.
    let mut waiting = Vec::new();
    let outcome = listing.read(|entry| match entry.bundle {
        0 => waiting.push(entry),
        _ => waiting.drain(..).chain([entry]).for_each(|entry| print(entry, true)),
    });
    waiting.into_iter().for_each(|entry| print(entry, false));
    outcome
}

fn summary(entry: &Entry) -> String {
    let Some(code) = &entry.code else {
        let other =
            || format!("{} that are no AMD GPU code object", count(entry.size_bytes, "byte"));
        return entry.error.clone().unwrap_or_else(other);
    };
    list([
        Some(format!("version {}", code.version())),
        Some(count(code.kernels().len(), "kernel")),
        Some(format!("{} when loaded", size(code.loaded_size()))),
        entry.compression.as_ref().map(|method| format!("compressed with {method}")),
    ])
}

fn contents(code: &CodeObject, page: &mut Page) {
    code.kernels().iter().for_each(|it| kernel(it, page));
    for variable in code.variables() {
        let traits = list([
            Some(format!("{} B", variable.size)),
            variable.is_read_only.then(|| "const".into()),
            variable.is_managed.then(|| "managed".into()),
        ]);
        page.line(format_args!("  variable {}: {traits}", variable.name));
    }
    code.externals().iter().for_each(|name| page.line(format_args!("  external {name}")));
}

fn kernel(kernel: &KernelInfo, page: &mut Page) {
    let some = |number: u32, what: &str| (number > 0).then(|| format!("{number} {what}"));
    let kind = if kernel.kind == "normal" { String::new() } else { format!("{} ", kernel.kind) };
    page.line(format_args!("  {kind}kernel {}", kernel.name));
    let registers = list([
        Some(format!("{} scalar", kernel.scalar_registers)),
        Some(format!("{} vector", kernel.vector_registers)),
        some(kernel.accumulation_registers, "accumulation"),
        some(kernel.spilled_scalar_registers, "scalar spilled"),
        some(kernel.spilled_vector_registers, "vector spilled"),
    ]);
    let memory = list([
        Some(format!("{} B group", kernel.group_segment_size)),
        Some(format!("{} B scratch", kernel.private_segment_size)),
        kernel.uses_dynamic_stack.then(|| "dynamic stack".into()),
    ]);
    let workgroup = list([
        Some(match kernel.required_workgroup {
            Some([x, y, z]) => format!("exactly {x}x{y}x{z}"),
            None => format!("up to {}", kernel.max_workgroup_size),
        }),
        kernel.uniform_workgroups.then(|| "uniform".into()),
        Some(format!("wave{}", kernel.wavefront_size)),
        kernel.workgroup_processor_mode.then(|| "WGP mode".into()),
    ]);
    let (hidden, explicit): (Vec<_>, Vec<_>) =
        kernel.arguments.iter().partition(|it| it.is_hidden());
    let is_described = kernel.has_metadata;
    let arguments = list([
        (is_described || kernel.kernarg_size > 0).then(|| format!("{} B", kernel.kernarg_size)),
        Some(if is_described {
            format!("{} explicit", explicit.len())
        } else {
            "no metadata".into()
        }),
        some(hidden.len() as u32, "hidden"),
    ]);
    page.line(format_args!("    registers  {registers}"));
    page.line(format_args!("    memory     {memory}"));
    page.line(format_args!("    workgroup  {workgroup}"));
    page.line(format_args!("    arguments  {arguments}"));
    page.table(&Vec::from_iter(explicit.into_iter().map(argument)));
}

fn argument(argument: &ArgumentInfo) -> Vec<String> {
    let constness = argument.is_const.then_some("const");
    let declaration = [constness, argument.type_name.as_deref(), argument.name.as_deref()];
    vec![
        format!("      at {}", argument.offset),
        format!("{} B", argument.size),
        list([
            Some(argument.kind.clone()),
            argument.address_space.clone(),
            argument.access.clone(),
        ]),
        Vec::from_iter(declaration.into_iter().flatten()).join(" "),
    ]
}

fn list<const N: usize>(items: [Option<String>; N]) -> String {
    Vec::from_iter(items.into_iter().flatten()).join(", ")
}
