//! Memory that is shared with other GPUs, other processes, other APIs or the CPU's page tables.

mod feature;

mod grant;

mod exchange;

mod vmm;

mod svm;
