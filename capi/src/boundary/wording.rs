//! Puts C's names into the advice of the library's errors.

const NAMES: [(&str, &str); 7] = [
    ("inspect or modify, which copy where they must", "hsadrv_buffer_read or hsadrv_buffer_write"),
    ("Placement::host", "HSADRV_PLACE_HOST"),
    ("Placement::coherent", "HSADRV_PLACE_COHERENT"),
    ("Grid::groups", "HSADRV_LAUNCH_GROUPS"),
    ("Kernel::without_host_services", "HSADRV_KERNEL_HAS_HOST_SERVICES set to 0"),
    ("HostCalls::set_printf_buffer_size", "HSADRV_GPU_PRINTF_BUFFER_SIZE"),
    (" in Externals", " in the `externals` of hsadrv_module_load_with"),
];

pub(crate) fn message_of(error: &hsa::Error) -> String {
    NAMES.iter().fold(error.to_string(), |message, (rust, c)| message.replace(rust, c))
}
