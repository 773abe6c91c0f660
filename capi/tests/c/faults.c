// Errors on the GPU are statuses and reports, and the process lives.

#include <semaphore.h>
#include <time.h>

#include "tests.h"

void debug_mode_reports_an_overrun(void) {
  hsadrv_gpu_options_t options = {.struct_size = sizeof options, .flags = HSADRV_GPU_DEBUG};
  hsadrv_gpu_t *gpu;
  hsadrv_allocator_t *allocator;
  hsadrv_stream_t *stream;
  hsadrv_buffer_t *bias;
  OK(hsadrv_gpu_open_agent(rig.agent, &options, &gpu));
  OK(hsadrv_allocator_create(gpu, NULL, &allocator));
  OK(hsadrv_stream_create(gpu, NULL, &stream));
  OK(hsadrv_buffer_create(allocator, 4, HSADRV_BUFFER_ZEROED, &bias));
  OK(hsadrv_buffer_set_label(bias, "bias"));
  FAILS(OVERRUN, "`bias`", SUBMIT(stream, rig.store, 1, WRITES(bias), U32(1), U32(9)));
  OK(SUBMIT(stream, rig.store, 1, WRITES(bias), U32(0), U32(9)));
  CHECK(holds(bias, WORDS(9)));
  hsadrv_buffer_destroy(bias);
  hsadrv_stream_destroy(stream);
  hsadrv_allocator_destroy(allocator);
  hsadrv_gpu_destroy(gpu);
}

static void report_trap(void *told, hsadrv_status_t status) {
  FAILS(FAULT, "trap", status);
  sem_post(told);
}

void a_trap_stops_one_queue(void) {
  hsadrv_kernel_t *trap = kernel_named("trap");
  hsadrv_stream_t *stream = own_queue(0);
  static sem_t told;
  hsadrv_fault_t *fault;
  hsadrv_completion_t *end;
  sem_init(&told, 0, 0);
  OK(hsadrv_stream_fault(stream, &fault));
  CHECK(fault == NULL);

  gate_t gate = gate_close(stream);
  OK(hsadrv_stream_mark(stream, &end));
  hsadrv_completion_destroy(end);
  OK(hsadrv_stream_launch(stream, (hsadrv_launch_t[]){launch_of(trap, 1, NULL, 0)}));
  OK(hsadrv_stream_call(stream, report_trap, &told, &end));
  gate_open(&gate);
  CHECK(sem_timedwait(&told, &(struct timespec){.tv_sec = time(NULL) + 60}) == 0);
  FAILS(FAULT, "trap", hsadrv_stream_wait(stream, NULL));
  bool finished;
  FAILS(FAULT, "trap", hsadrv_completion_poll(end, &finished));

  OK(hsadrv_stream_fault(stream, &fault));
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_CAUSE) == HSADRV_CAUSE_TRAP);
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_LOSES_GPU) == 0);
  FAILS(NOT_AVAILABLE, "no address", hsadrv_fault_get(fault, HSADRV_FAULT_ADDRESS, &got_number));
  FAILS(NOT_AVAILABLE, "no message",
        hsadrv_fault_get_text(fault, HSADRV_FAULT_DEVICE_MESSAGE, NULL, 0, NULL));
  hsadrv_fault_destroy(fault);
  OK(hsadrv_last_fault(&fault));
  CHECK(fault == NULL);
  OK(hsadrv_gpu_fault(rig.gpu, &fault));
  CHECK(fault == NULL);

  OK(SUBMIT(rig.stream, rig.store, 1, WRITES(gate.flag), U32(0), U32(5)));
  CHECK(holds(gate.flag, WORDS(5)));
  gate_destroy(&gate);
  hsadrv_completion_destroy(end);
  hsadrv_stream_destroy(stream);
  hsadrv_kernel_destroy(trap);
}

void a_memory_fault_names_the_buffer_and_the_kernel(void) {
  const uint32_t size = 8 << 20;
  hsadrv_buffer_t *buffer;
  hsadrv_fault_t *fault;
  OK(hsadrv_buffer_create(rig.device, size, 0, &buffer));
  OK(hsadrv_buffer_set_label(buffer, "größe"));
  uint64_t start = NUMBER(buffer, buffer, HSADRV_BUFFER_ADDRESS);
  // The cache gives its memory back, and the pointer is then stale.
  hsadrv_buffer_destroy(buffer);
  OK(hsadrv_gpu_trim(rig.gpu));
  void *stale = (void *)(uintptr_t)start;
  OK(SUBMIT(rig.stream, rig.store, 1, hsadrv_arg_address(stale), U32(size / 8), U32(1)));
  FAILS(FAULT, "`größe`", hsadrv_stream_wait(rig.stream, NULL));

  OK(hsadrv_last_fault(&fault));
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_CAUSE) == HSADRV_CAUSE_MEMORY);
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_LOSES_GPU) == 1);
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_ADDRESS) == start + size / 2);
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_BUFFER_ADDRESS) == start);
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_KERNEL_COUNT) == 1);
  CHECK(strstr(hsadrv_last_error(), TEXT(fault, fault, HSADRV_FAULT_REPORT)));
  CHECK(strstr(TEXT(fault, fault, HSADRV_FAULT_REASON), "page"));
  CHECK(strcmp(TEXT(fault, fault, HSADRV_FAULT_BUFFER_LABEL), "größe") == 0);
  char text[8];
  FAILS(TOO_SMALL, "", hsadrv_fault_get_text(fault, HSADRV_FAULT_BUFFER_LABEL, text, 4, NULL));
  CHECK(strcmp(text, "gr") == 0);
  OK(hsadrv_fault_kernel(fault, 0, text, sizeof text, NULL));
  CHECK(strcmp(text, "store") == 0);
  FAILS(OUT_OF_RANGE, "no kernel 1", hsadrv_fault_kernel(fault, 1, text, sizeof text, NULL));
  hsadrv_fault_destroy(fault);

  OK(hsadrv_gpu_fault(rig.gpu, &fault));
  CHECK(NUMBER(fault, fault, HSADRV_FAULT_CAUSE) == HSADRV_CAUSE_MEMORY);
  hsadrv_fault_destroy(fault);
  FAILS(FAULT, "memory fault", hsadrv_gpu_wait(rig.gpu, NULL));
}
