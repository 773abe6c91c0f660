//! The C interface of hsa-driver.
