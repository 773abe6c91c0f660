//! A plug-in that uses a GPU.
