//! The kernel driver's view of the machine, read without ROCr.

use std::ffi::c_char;

use hsa::{Node, Topology};

use crate::boundary::{
    self, Failure, Outcome, Text, answer, create, destroy, element, present, required,
};
use crate::link::*;
use crate::status::hsadrv_status_t;

/// The kernel driver's nodes: first the GPUs, in the order of their indices, and then the CPUs. Any
/// number of threads may use it.
pub struct hsadrv_topology_t(Vec<Node>);

/// Number: how many GPUs the machine has.
pub const HSADRV_TOPOLOGY_GPU_COUNT: u32 = 1500;
/// Number: how many nodes the machine has. A node is a GPU, or a NUMA node of CPUs.
pub const HSADRV_TOPOLOGY_NODE_COUNT: u32 = 1501;

/// Number: the kernel driver's number for the node. ROCr's number differs if a node is hidden.
pub const HSADRV_NODE_NUMBER: u32 = 1510;
/// Number: a GPU's PCI device id.
pub const HSADRV_NODE_CHIP_ID: u32 = 1511;
/// Number: a GPU's compute units.
pub const HSADRV_NODE_COMPUTE_UNITS: u32 = 1512;
/// Number: a CPU's hardware threads.
pub const HSADRV_NODE_CPU_THREADS: u32 = 1513;
/// Number: the size of the node's memory, in bytes.
pub const HSADRV_NODE_MEMORY: u32 = 1514;
/// Number: 1 for the GPU of an APU, and otherwise 0.
pub const HSADRV_NODE_IS_INTEGRATED: u32 = 1515;
/// Number: 1 if a GPU's memory is part of the host's, and otherwise 0.
pub const HSADRV_NODE_SHARES_HOST_MEMORY: u32 = 1516;
/// Number: how many links lead from the node. Direct links have the lowest indices.
pub const HSADRV_NODE_LINK_COUNT: u32 = 1517;
/// Text: a GPU's processor, such as "gfx942".
pub const HSADRV_NODE_PROCESSOR: u32 = 1550;
/// Text: a GPU's PCI address, such as "0000:c1:00.0".
pub const HSADRV_NODE_PCI_ADDRESS: u32 = 1551;
/// Text: a GPU's UUID, which a card's partitions share.
pub const HSADRV_NODE_UUID: u32 = 1552;
/// Text: a GPU's device file.
pub const HSADRV_NODE_RENDER_NODE: u32 = 1553;
/// Text: the folder of a GPU's PCI device in sysfs.
pub const HSADRV_NODE_DEVICE_FOLDER: u32 = 1554;
/// Text: a CPU's hardware threads, such as "0-23,96-119".
pub const HSADRV_NODE_CPU_LIST: u32 = 1555;

fn node_at(topology: Option<&hsadrv_topology_t>, index: usize) -> Outcome<&Node> {
    required!(topology);
    element(&topology.0, index, "node")
}

fn known<T>(value: Option<T>, what: &str) -> Outcome<T> {
    present(value, "the node", what)
}

/// Lists the GPUs and CPUs from sysfs. This neither loads nor starts ROCr, so it is safe beside a
/// profiler, and it ignores ROCR_VISIBLE_DEVICES. With no AMD driver the list is empty.
///
/// `folder` is null for this machine, or holds a saved copy of /sys/class/kfd/kfd/topology.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_topology_read(
    folder: *const c_char,
    topology: Option<&mut *mut hsadrv_topology_t>,
) -> hsadrv_status_t {
    create(topology, || {
        let read = match folder.is_null() {
            true => Topology::read()?,
            // SAFETY: the caller passes a string.
            false => Topology::read_saved(unsafe { boundary::path(folder, "folder") }?)?,
        };
        let mut nodes = read.nodes().to_vec();
        nodes.sort_by_key(|node| !node.is_gpu());
        Ok(hsadrv_topology_t(nodes))
    })
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_topology_destroy(topology: Option<Box<hsadrv_topology_t>>) {
    destroy(topology)
}

/// Gets a number, by one of HSADRV_TOPOLOGY_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_topology_get(
    topology: Option<&hsadrv_topology_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(topology);
        Ok(match key {
            HSADRV_TOPOLOGY_GPU_COUNT => topology.0.partition_point(Node::is_gpu),
            HSADRV_TOPOLOGY_NODE_COUNT => topology.0.len(),
            _ => return Err(Failure::unknown("a topology's number", key)),
        } as u64)
    })
}

/// Gets a number of the node at `index`, by one of HSADRV_NODE_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_node_get(
    topology: Option<&hsadrv_topology_t>,
    index: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        let node = node_at(topology, index)?;
        Ok(match key {
            HSADRV_NODE_NUMBER => node.number().into(),
            HSADRV_NODE_CHIP_ID => known(node.chip_id(), "device id")?.into(),
            HSADRV_NODE_COMPUTE_UNITS => known(node.compute_units(), "compute units")?.into(),
            HSADRV_NODE_CPU_THREADS => known(node.cpu_threads(), "CPU")?.into(),
            HSADRV_NODE_MEMORY => known(node.memory(), "memory")?,
            HSADRV_NODE_IS_INTEGRATED => node.is_integrated().into(),
            HSADRV_NODE_SHARES_HOST_MEMORY => {
                known(node.shares_host_memory(), "known kind of memory")?.into()
            }
            HSADRV_NODE_LINK_COUNT => node.links().len() as u64,
            _ => return Err(Failure::unknown("a node's number", key)),
        })
    })
}

/// Gets text of the node at `index`, by one of HSADRV_NODE_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_node_get_text(
    topology: Option<&hsadrv_topology_t>,
    index: usize,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        let node = node_at(topology, index)?;
        Ok(match key {
            HSADRV_NODE_PROCESSOR => known(node.target(), "known processor")?.to_string(),
            HSADRV_NODE_PCI_ADDRESS => known(node.pci_address(), "PCI address")?.to_string(),
            HSADRV_NODE_UUID => known(node.uuid(), "UUID")?,
            HSADRV_NODE_RENDER_NODE => {
                known(node.render_node(), "device file")?.display().to_string()
            }
            HSADRV_NODE_DEVICE_FOLDER => {
                known(node.device_folder(), "PCI device")?.display().to_string()
            }
            HSADRV_NODE_CPU_LIST => known(node.cpu_list(), "list of CPUs")?,
            _ => return Err(Failure::unknown("a node's text", key)),
        })
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}

/// Gets the number called `name`, such as "hive_id", from the sysfs `properties` file of the node
/// at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_node_property(
    topology: Option<&hsadrv_topology_t>,
    index: usize,
    name: *const c_char,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        let node = node_at(topology, index)?;
        // SAFETY: the caller passes null or a string.
        let name = unsafe { boundary::text(name, "name") }?;
        known(node.property(name), &format!("property {name:?}"))
    })
}

/// Gets a number of a link of the node at `index`, by one of HSADRV_LINK_*. `link` is below
/// HSADRV_NODE_LINK_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_node_link_get(
    topology: Option<&hsadrv_topology_t>,
    index: usize,
    link: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        let links = node_at(topology, index)?.links();
        let link = element(&links, link, "link")?;
        Ok(match key {
            HSADRV_LINK_BUS => present(link.kind, "the link", "bus that HSA names")?.0.into(),
            HSADRV_LINK_DISTANCE => link.distance.into(),
            HSADRV_LINK_MAX_BANDWIDTH => link.bandwidth_mb_per_s.unwrap_or(0).into(),
            HSADRV_LINK_TO_NODE => link.to.into(),
            HSADRV_LINK_IS_DIRECT => link.is_direct.into(),
            _ => return Err(Failure::unknown("a number of a node's link", key)),
        })
    })
}
