// Living beside other users of ROCr, and beside a child of fork.

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests.h"

void foreign_code_is_borrowed(void) {
  hsadrv_module_t *module;
  hsadrv_kernel_t *by_name, *by_address;
  uint64_t executable, descriptor = NUMBER(kernel, rig.mix, HSADRV_KERNEL_RAW);
  OK(hsadrv_module_raw(rig.module, 0, &executable));
  OK(hsadrv_module_borrow(rig.gpu, executable, &module));
  OK(hsadrv_module_kernel(module, "mix", &by_name));
  FAILS(CODE_OBJECT, "no kernel", hsadrv_kernel_borrow(rig.gpu, 0, &by_address));
  OK(hsadrv_kernel_borrow(rig.gpu, descriptor, &by_address));

  hsadrv_buffer_t *state = upload(WORDS(0));
  FAILS(LAUNCH, "\"mix\"", SUBMIT(rig.stream, by_address, 1, WRITES(state)));
  OK(SUBMIT(rig.stream, by_name, 1, WRITES(state), U32(1)));
  OK(SUBMIT(rig.stream, by_address, 1, WRITES(state), U32(2)));
  OK(hsadrv_stream_wait(rig.stream, NULL));
  hsadrv_module_destroy(module);
  hsadrv_kernel_destroy(by_name);
  hsadrv_kernel_destroy(by_address);
  // Its owner still has it.
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(3)));
  CHECK(holds(state, WORDS((1 * 31 + 2) * 31 + 3)));
  hsadrv_buffer_destroy(state);
}

static hsadrv_signal_t *pending(void) {
  hsadrv_signal_t *signal;
  OK(hsadrv_signal_create(rig.runtime, 1, 0, &signal));
  return signal;
}

void a_stream_waits_for_a_signal_and_lowers_another(void) {
  hsa_signal_t theirs;
  hsadrv_signal_t *ready, *done = pending();
  hsadrv_completion_t *work;
  CHECK(ROCR(hsa_signal_create)(1, 0, NULL, &theirs) == HSA_STATUS_SUCCESS);
  OK(hsadrv_signal_borrow(rig.runtime, theirs.handle, &ready));
  OK(hsadrv_completion_of_signal(ready, &work));
  hsadrv_signal_destroy(ready);
  OK(hsadrv_stream_wait_for(rig.stream, &work, 1));
  hsadrv_completion_destroy(work);
  OK(hsadrv_stream_signal(rig.stream, done));

  FAILS(TIMEOUT, "",
        hsadrv_signal_wait(done, HSADRV_UNTIL_LESS, 1, WITHIN(50 * MILLISECOND), NULL));
  ROCR(hsa_signal_store_screlease)(theirs, 0);
  OK(hsadrv_signal_wait(done, HSADRV_UNTIL_EQUAL, 0, WITHIN(PATIENCE), NULL));
  OK(hsadrv_stream_wait(rig.stream, NULL));
  CHECK(ROCR(hsa_signal_destroy)(theirs) == HSA_STATUS_SUCCESS);
  hsadrv_signal_destroy(done);
}

void a_lent_buffer_waits_for_its_borrower(void) {
  hsadrv_buffer_t *buffer = upload(WORDS(4));
  hsadrv_signal_t *read = pending(), *written = pending();
  OK(hsadrv_buffer_lend(buffer, read));
  OK(hsadrv_buffer_wait(buffer, HSADRV_FOR_READING, WITHIN(0)));
  FAILS(TIMEOUT, "signal", hsadrv_buffer_wait(buffer, HSADRV_FOR_WRITING, WITHIN(0)));
  OK(hsadrv_signal_store(read, 0));

  OK(hsadrv_buffer_lend_writable(buffer, written));
  FAILS(TIMEOUT, "signal", hsadrv_buffer_wait(buffer, HSADRV_FOR_READING, WITHIN(0)));
  CHECK(ROCR(hsa_amd_memory_fill)(address_of(buffer), 5, 1) == HSA_STATUS_SUCCESS);
  OK(hsadrv_signal_store(written, 0));
  CHECK(holds(buffer, WORDS(5)));
  hsadrv_signal_destroy(read);
  hsadrv_signal_destroy(written);
  hsadrv_buffer_destroy(buffer);
}

void a_child_of_fork_gets_a_status(void) {
  hsadrv_buffer_t *state = upload(WORDS(1));
  hsadrv_signal_t *signal = pending();
  OK(SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(1)));
  pid_t child = fork();
  if (child == 0) {
    hsadrv_runtime_t *runtime;
    FAILS(FORKED, "forked", hsadrv_runtime_open(NULL, &runtime));
    FAILS(FORKED, "forked", SUBMIT(rig.stream, rig.mix, 1, WRITES(state), U32(1)));
    FAILS(FORKED, "forked", hsadrv_signal_store(signal, 0));
    hsadrv_signal_destroy(signal);
    hsadrv_buffer_destroy(state);
    rig_close();
    _Exit(EXIT_SUCCESS);
  }
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  CHECK(holds(state, WORDS(32)));
  hsadrv_signal_destroy(signal);
  hsadrv_buffer_destroy(state);
}
