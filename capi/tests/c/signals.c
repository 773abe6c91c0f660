// Signals of our own, and other people's.

#include <pthread.h>

#include "tests.h"

static int64_t value_of(const hsadrv_signal_t *signal) {
  int64_t value;
  OK(hsadrv_signal_load(signal, &value));
  return value;
}

static void *lower(void *signal) {
  OK(hsadrv_signal_add(signal, -3));
  return NULL;
}

void signals_are_changed_and_awaited(void) {
  hsadrv_signal_t *first, *second;
  int64_t value;
  OK(hsadrv_signal_create(rig.runtime, 5, 0, &first));
  OK(hsadrv_signal_create(rig.runtime, 1, HSADRV_SIGNAL_GPU_ONLY, &second));
  OK(hsadrv_signal_compare_and_swap(first, 4, 0, &value));
  CHECK(value == 5 && value_of(first) == 5);
  OK(hsadrv_signal_compare_and_swap(first, 5, 2, &value));
  CHECK(value == 5 && value_of(first) == 2);

  // For each condition, whether 2 meets it with the operands 1, 2 and 3.
  const bool meets[][3] = {[HSADRV_UNTIL_EQUAL] = {0, 1, 0}, [HSADRV_UNTIL_NOT_EQUAL] = {1, 0, 1},
                           [HSADRV_UNTIL_LESS] = {0, 0, 1}, [HSADRV_UNTIL_AT_LEAST] = {1, 1, 0}};
  for (uint32_t until = 0; until < COUNT(meets); until++) {
    for (int operand = 1; operand <= 3; operand++) {
      hsadrv_status_t status = hsadrv_signal_wait(first, until, operand, WITHIN(0), NULL);
      CHECK(status == (meets[until][operand - 1] ? HSADRV_OK : HSADRV_ERROR_TIMEOUT));
    }
  }
  FAILS(UNSUPPORTED, "condition", hsadrv_signal_wait(first, 9, 0, NULL, NULL));

  hsadrv_condition_t list[] = {{first, HSADRV_UNTIL_LESS, 0, 0},
                               {second, HSADRV_UNTIL_EQUAL, 0, 0}};
  size_t index;
  FAILS(TIMEOUT, "", hsadrv_signal_wait_any(list, 2, WITHIN(MILLISECOND), &index));
  OK(hsadrv_signal_store(second, 0));
  OK(hsadrv_signal_wait_any(list, 2, NULL, &index));
  CHECK(index == 1);
  FAILS(TIMEOUT, "", hsadrv_signal_wait_all(list, 2, WITHIN(MILLISECOND)));

  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, lower, first) == 0);
  OK(hsadrv_signal_wait(first, HSADRV_UNTIL_LESS, 0, NULL, &value));
  CHECK(value == -1 && pthread_join(thread, NULL) == 0);
  OK(hsadrv_signal_wait_all(list, 2, WITHIN(0)));
  hsadrv_signal_destroy(first);
  hsadrv_signal_destroy(second);
}

void signals_are_lent_and_borrowed(void) {
  hsadrv_signal_t *signal;
  hsa_signal_t raw;
  OK(hsadrv_signal_create(rig.runtime, 1, 0, &signal));
  raw.handle = NUMBER(signal, signal, HSADRV_SIGNAL_RAW);
  ROCR(hsa_signal_add_screlease)(raw, 6);
  CHECK(value_of(signal) == 7);
  hsadrv_signal_destroy(signal);

  CHECK(ROCR(hsa_signal_create)(3, 0, NULL, &raw) == HSA_STATUS_SUCCESS);
  OK(hsadrv_signal_borrow(rig.runtime, raw.handle, &signal));
  OK(hsadrv_signal_add(signal, 1));
  hsadrv_signal_destroy(signal);
  CHECK(ROCR(hsa_signal_load_scacquire)(raw) == 4);
  CHECK(ROCR(hsa_signal_destroy)(raw) == HSA_STATUS_SUCCESS);
}
