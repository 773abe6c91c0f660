//! Memory that is shared with other processes, other APIs or the CPU's page tables.
