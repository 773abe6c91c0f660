//! The kernel driver's view of the machine, read without the runtime.

mod node;

use std::io;
use std::path::{Path, PathBuf};

pub use self::node::{Node, NodeLink};
use crate::hsa::sysfs::Properties;
use crate::hsa::{platform, sysfs};
use crate::{Error, Result};

/// Where the nodes are in a saved copy of `/`, of `/sys`, of the topology or of the nodes alone.
const NODE_FOLDERS: [&str; 6] = [
    "sys/class/kfd/kfd/topology/nodes",
    "sys/devices/virtual/kfd/kfd/topology/nodes",
    "class/kfd/kfd/topology/nodes",
    "devices/virtual/kfd/kfd/topology/nodes",
    "topology/nodes",
    "nodes",
];

/// The GPUs that the kernel driver shows this process. With no AMD driver there are none. A system
/// other than Linux is [`Unsupported`](Error::Unsupported).
///
/// This reads sysfs alone. It neither loads nor starts ROCr, so it is safe beside a profiler, and
/// it ignores `ROCR_VISIBLE_DEVICES` and `HSA_OVERRIDE_GFX_VERSION`.
///
/// ```
/// # #[cfg(target_os = "linux")]
/// for gpu in hsa::list_gpus()? {
///     println!("{:?} at {:?}", gpu.target(), gpu.pci_address());
/// }
/// # Ok::<(), hsa::Error>(())
/// ```
pub fn list_gpus() -> Result<Vec<Node>> {
    Ok(Topology::read()?.nodes.into_iter().filter(Node::is_gpu).collect())
}

/// The CPU and GPU nodes of the kernel driver, KFD.
#[derive(Debug, Default)]
pub struct Topology {
    nodes: Vec<Node>,
    unreadable: Vec<(u32, io::Error)>,
}

impl Topology {
    /// Reads this machine's topology, which is empty with no AMD driver. A system other than Linux
    /// is [`Unsupported`](Error::Unsupported).
    pub fn read() -> Result<Self> {
        platform::require_linux()?;
        let nodes = Path::new(sysfs::NODES);
        match Self::read_nodes(nodes, Some(Path::new("/sys"))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            outcome => outcome.map_err(|error| Error::Topology { path: nodes.into(), error }),
        }
    }

    /// Reads a saved copy of `/sys/class/kfd/kfd/topology`, of its `nodes`, of `/sys` or of `/`.
    /// The copy may also be the only entry of `folder`, as when an archive is unpacked there.
    pub fn read_saved(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let nodes_in = |top: &Path| {
            NODE_FOLDERS.iter().map(|place| top.join(place)).find(|nodes| nodes.is_dir())
        };
        let top = only_entry(folder).filter(|entry| nodes_in(entry).is_some());
        let top = top.as_deref().unwrap_or(folder);
        let nodes = nodes_in(top);
        let sys =
            [top.join("sys"), top.into()].into_iter().find(|sys| sys.join("devices").is_dir());
        let read = || {
            if folder.is_file() {
                return Err(io::Error::other("it is a file; if it is an archive, unpack it first"));
            }
            let mut topology =
                Self::read_nodes(nodes.as_deref().unwrap_or(folder), sys.as_deref())?;
            match (topology.nodes.is_empty(), topology.unreadable.is_empty()) {
                (false, _) => Ok(topology),
                (true, false) => Err(topology.unreadable.swap_remove(0).1),
                (true, true) => Err(io::Error::other("it holds no nodes/N/properties")),
            }
        };
        read().map_err(|error| Error::Topology { path: folder.into(), error })
    }

    fn read_nodes(folder: &Path, sys: Option<&Path>) -> io::Result<Self> {
        let mut topology = Self::default();
        let mut gpu_indices = 0..;
        for (number, folder) in sysfs::numbered(folder)? {
            match Properties::read(&folder) {
                Ok(properties) => {
                    let gpu_index = properties.is_gpu().then(|| gpu_indices.next()).flatten();
                    topology.nodes.push(Node {
                        number,
                        gpu_index,
                        properties,
                        folder,
                        sys: sys.map(PathBuf::from),
                    });
                }
                Err(error) => topology.unreadable.push((number, error)),
            }
        }
        Ok(topology)
    }

    /// The nodes that could be read, in the order of their numbers.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The readable nodes that are GPUs, in the order of their indices.
    pub fn gpus(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_gpu())
    }

    /// The number and the error of each unreadable node. A cgroup hides a GPU with `EPERM`.
    pub fn unreadable(&self) -> &[(u32, io::Error)] {
        &self.unreadable
    }
}

fn only_entry(folder: &Path) -> Option<PathBuf> {
    let mut entries = folder.read_dir().ok()?;
    let first = entries.next()?.ok()?;
    entries.next().is_none().then(|| first.path())
}
