// Kernels that call the host. The tests compile them, with AMD's device libraries: as they are,
// with BUFFERED for that kind of printf, with LIFETIME for a constructor and a destructor, and with
// PHASED for AMD's other protocol.

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define LIBRARY extern "C" DEVICE

typedef unsigned long Word;
typedef Word Reply __attribute__((ext_vector_type(2)));

LIBRARY int printf(const char *, ...);
LIBRARY Word __ockl_get_global_linear_id();
LIBRARY Reply __ockl_call_host_function(Word, Word, Word, Word, Word, Word, Word, Word);
LIBRARY Reply __ockl_hostcall_preview(unsigned, Word, Word, Word, Word, Word, Word, Word, Word);
LIBRARY Word __ockl_fprintf_stderr_begin();
LIBRARY Word __ockl_fprintf_append_string_n(Word, const char *, Word, unsigned);
LIBRARY Word __ockl_dm_alloc(Word);
LIBRARY void __ockl_dm_dealloc(Word);
LIBRARY void __ockl_hsa_signal_add(Word, long, int);
LIBRARY void __ockl_hsa_signal_store(Word, long, int);
LIBRARY long __ockl_hsa_signal_load(Word, int);
LIBRARY long __ockl_hsa_signal_cas(Word, long, long, int);

#define ID __ockl_get_global_linear_id()
#define HOSTCALL_BUFFER ((Word **)__builtin_amdgcn_implicitarg_ptr())[10]

#include "phased.h"

#ifdef LIFETIME

DEVICE __attribute__((constructor)) void begin() { printf("constructed\n"); }
DEVICE __attribute__((destructor)) void end() { printf("destroyed\n"); }

#else

// It prints once the gate is open.
KERNEL say(unsigned *gate, unsigned number) {
  while (gate && !__atomic_load_n(gate, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(1);
  printf("%u.%lu\n", number, ID);
}

KERNEL say_and_trap() {
  printf("last words\n");
  __builtin_trap();
}

// Every third work-item stays out.
KERNEL call(Reply *replies, Word function) {
  if (ID % 3 != 2) replies[ID] = __ockl_call_host_function(function, ID, 2, 3, 4, 5, 6, 7);
}

#if defined(PHASED)

KERNEL call_unrung(Word *reply, Word function, Word first) {
  const Word words[8] = {function, first};
  *reply = call_phased((Phases *)HOSTCALL_BUFFER, 1, words, false).x;
}

#elif defined(BUFFERED)

// Like every kernel of a file that prints this way, it asks for the buffer.
KERNEL quiet() { asm volatile("" ::"v"(ID)); }

KERNEL overrun() {
  __atomic_store_n(((unsigned **)__builtin_amdgcn_implicitarg_ptr())[9], ~0u, __ATOMIC_RELAXED);
}

#else

KERNEL print_count(int *count) { printf("%n", count); }

// What `assert` does.
KERNEL complain(unsigned traps) {
  const char text[] = "Assertion `traps == 0' failed.\n";
  __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), text, sizeof text, 1);
  if (traps) __builtin_trap();
}

// Each block starts and ends with its work-item's number.
KERNEL allocate(Word *blocks, const Word *sizes) {
  Word *block = (Word *)(blocks[ID] = __ockl_dm_alloc(sizes[ID]));
  if (block) block[0] = block[sizes[ID] / 8 - 1] = ID;
}

// It reads its packet, so that the read index stays there while it runs.
KERNEL allocate_with_scratch(Word *block, Word size) {
  volatile Word stack[16];
  stack[15] = *(const Word *)__builtin_amdgcn_dispatch_ptr();
  stack[ID % 16] = size;
  *block = __ockl_dm_alloc(stack[ID % 16]);
}

KERNEL check(Word *found, const Word *blocks, const Word *sizes) {
  Word *block = (Word *)blocks[ID];
  found[ID] = block[0] + block[sizes[ID] / 8 - 1];
}

KERNEL release(const Word *blocks) { __ockl_dm_dealloc(blocks[ID]); }

KERNEL request(unsigned service, Word first) {
  __ockl_hostcall_preview(service, first, 0, 0, 0, 0, 0, 0, 0);
}

// Makes packet 1 the only call, with `next` behind it, and waits for ever.
KERNEL forge(Word next) {
  Word *head = HOSTCALL_BUFFER, *header = (Word *)head[0] + 3;
  header[0] = next, header[1] = 1, header[2] = 2 | 1UL << 32;
  __atomic_store_n(&head[4], 1, __ATOMIC_RELEASE);
  __ockl_hsa_signal_add(head[2], 1, __ATOMIC_RELEASE);
  for (;;) __builtin_amdgcn_s_sleep(1);
}

// A call by packet 1, whose ring is lost.
KERNEL call_unrung(Word *reply, Word function, Word first) {
  Word *head = HOSTCALL_BUFFER, *header = (Word *)head[0] + 3, *payload = (Word *)head[1] + 512;
  payload[0] = function, payload[1] = first;
  header[0] = 0, header[1] = 1, header[2] = 1 | 1UL << 32;
  __atomic_store_n(&head[4], 1, __ATOMIC_RELEASE);
  while (__atomic_load_n(&header[2], __ATOMIC_ACQUIRE) >> 32) __builtin_amdgcn_s_sleep(1);
  *reply = payload[0];
}

// Uses the buffer as other protocols might, and waits for ever.
KERNEL call_otherwise(unsigned way) {
  Word *head = HOSTCALL_BUFFER;
  if (way == 0) __ockl_hsa_signal_add(head[2], 1, __ATOMIC_RELEASE);
  if (way == 1) __atomic_store_n(&head[7], 1, __ATOMIC_RELEASE);
  if (way == 2) __atomic_store_n((Word *)head[0], 1, __ATOMIC_RELEASE);
  if (way == 3) claim((Phases *)head);
  for (;;) __builtin_amdgcn_s_sleep(1);
}

// A protocol that is not AMD's: one mailbox, with a signal for its state.
enum { FREE, TAKEN, ASKED, ANSWERED };
DEVICE Word mailbox_signal, mailbox_address;

KERNEL ask(Word *answers) {
  Word signal = mailbox_signal, *mailbox = (Word *)mailbox_address;
  while (__ockl_hsa_signal_cas(signal, FREE, TAKEN, __ATOMIC_ACQUIRE) != FREE)
    __builtin_amdgcn_s_sleep(1);
  __atomic_store_n(mailbox, ID, __ATOMIC_RELAXED);
  __ockl_hsa_signal_store(signal, ASKED, __ATOMIC_RELEASE);
  while (__ockl_hsa_signal_load(signal, __ATOMIC_ACQUIRE) != ANSWERED) __builtin_amdgcn_s_sleep(1);
  answers[ID] = __atomic_load_n(mailbox, __ATOMIC_RELAXED);
  __ockl_hsa_signal_store(signal, FREE, __ATOMIC_RELEASE);
}

#endif
#endif
