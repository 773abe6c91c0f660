// Kernels that link AMD's device libraries: for host calls, and for the barrier of a whole grid.

#define KERNEL extern "C" __attribute__((global)) void
#define LIBRARY extern "C" __attribute__((device))

typedef unsigned long Word;
typedef Word Reply __attribute__((ext_vector_type(2)));

LIBRARY int printf(const char *, ...);
LIBRARY Word __ockl_get_global_linear_id();
LIBRARY Reply __ockl_call_host_function(Word, Word, Word, Word, Word, Word, Word, Word);
LIBRARY Word __ockl_fprintf_stderr_begin();
LIBRARY Word __ockl_fprintf_append_string_n(Word, const char *, Word, unsigned);
LIBRARY Word __ockl_dm_alloc(Word);
LIBRARY void __ockl_grid_sync();

KERNEL say(unsigned number) {
  printf("%u!", number);
  __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), "aside", 6, 1);
}

KERNEL print_count(int *count) { printf("%n", count); }

KERNEL call(Reply *reply, Word function) {
  *reply = __ockl_call_host_function(function, 1, 2, 3, 4, 5, 6, 7);
}

KERNEL allocate(unsigned *is_granted, unsigned size) { *is_granted = __ockl_dm_alloc(size) != 0; }

// Without the barrier, a workgroup could overwrite a cell before its mirror image has read it.
KERNEL mirror(unsigned *cells, unsigned count) {
  Word me = __ockl_get_global_linear_id();
  unsigned theirs = cells[count - 1 - me];
  __ockl_grid_sync();
  cells[me] = theirs;
}
