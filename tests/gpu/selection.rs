//! Choosing a GPU.

tests![];
