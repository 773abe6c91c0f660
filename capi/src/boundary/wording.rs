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
    let message = NAMES.iter().fold(error.to_string(), |text, (rust, c)| text.replace(rust, c));
    match error {
        hsa::Error::NoStep { step, steps, .. } if step >= steps => {
            message + ". To record a new step, pass HSADRV_NEW_STEP in place of an index"
        }
        _ => message,
    }
}
