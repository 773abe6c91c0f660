//! A file's contents, in the shape of the JSON.

use hsa::{ArgumentInfo, Bundle, BundleEntry, CodeFormat, CodeObject, KernelInfo, VariableInfo};
use serde::{Serialize, Serializer};

/// Fields may be added without raising it.
const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Listing {
    schema_version: u32,
    pub format: &'static str,
    pub entries: Vec<Entry>,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Entry {
    pub bundle: usize,
    pub compression: Option<String>,
    pub id: String,
    pub target: Option<String>,
    pub size_bytes: usize,
    #[serde(serialize_with = "code")]
    pub code: Option<CodeObject>,
    pub error: Option<String>,
}

impl Listing {
    pub fn new(format: CodeFormat) -> Self {
        let format = match format {
            CodeFormat::CodeObject => "code_object",
            CodeFormat::Bundles => "bundles",
            CodeFormat::Host => "host",
            CodeFormat::Kpack => "kpack",
            _ => "other",
        };
        Self { schema_version: SCHEMA_VERSION, format, entries: Vec::new(), error: None }
    }
}

impl Entry {
    pub fn new(index: usize, bundle: &Bundle<'_>, entry: BundleEntry<'_>) -> Self {
        let (code, error) = match entry.target().map(|_| entry.parse()).transpose() {
            Ok(code) => (code, None),
            Err(error) => (None, Some(error.to_string())),
        };
        Self {
            bundle: index,
            compression: bundle.compression().map(|method| method.to_string()),
            id: entry.id().into(),
            target: entry.target().map(ToString::to_string),
            size_bytes: entry.bytes().len(),
            code,
            error,
        }
    }
}

/// One of the library's values, which knows nothing of serde.
struct Json<'a, T: ?Sized>(&'a T);

impl<T> Serialize for Json<'_, [T]>
where
    for<'a> Json<'a, T>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Json))
    }
}

/// A map of these fields of the value, and then these other entries.
macro_rules! map {
    ($ty:ty, |$it:ident| [$($field:ident)*] $(, $key:ident: $value:expr)*) => {
        impl Serialize for Json<'_, $ty> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let ($it, mut map) = (self.0, serializer.serialize_map(None)?);
                $(map.serialize_entry(stringify!($field), &$it.$field)?;)*
                $(map.serialize_entry(stringify!($key), &$value)?;)*
                map.end()
            }
        }
    };
}

map! {
    CodeObject, |code| [],
    version: code.version(),
    loaded_bytes: code.loaded_size(),
    kernels: Json(code.kernels()),
    variables: Json(code.variables()),
    externals: code.externals()
}
map! {
    KernelInfo, |kernel| [
        name symbol kind has_metadata uses_dynamic_stack max_workgroup_size required_workgroup
        uniform_workgroups wavefront_size workgroup_processor_mode scalar_registers vector_registers
        accumulation_registers spilled_scalar_registers spilled_vector_registers
    ],
    group_segment_bytes: kernel.group_segment_size,
    private_segment_bytes: kernel.private_segment_size,
    kernarg_bytes: kernel.kernarg_size,
    kernarg_alignment_bytes: kernel.kernarg_alignment,
    arguments: Json(&kernel.arguments[..])
}
map! {
    ArgumentInfo, |argument| [name type_name kind address_space access is_const],
    offset_bytes: argument.offset,
    size_bytes: argument.size,
    pointee_alignment_bytes: argument.pointee_alignment
}
map! { VariableInfo, |variable| [name is_read_only is_managed], size_bytes: variable.size }

fn code<S: Serializer>(code: &Option<CodeObject>, serializer: S) -> Result<S::Ok, S::Error> {
    code.as_ref().map(Json).serialize(serializer)
}
