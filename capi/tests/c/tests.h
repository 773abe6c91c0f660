// Every test, in order. With -Wmissing-prototypes, one that is not listed does not compile.
#ifndef TESTS_H
#define TESTS_H

#include "rig.h"

#define TESTS(X)                                     \
  X(each_status_has_its_own_text)                    \
  X(the_last_error_belongs_to_a_thread)              \
  X(text_is_measured_and_cut)                        \
  X(structs_of_other_versions_are_read)              \
  X(unknown_constants_are_refused)                   \
  X(null_is_refused_by_every_call)                   \
  X(agents_are_those_of_rocr)                        \
  X(attributes_are_those_of_rocr)                    \
  X(pools_are_those_of_rocr)                         \
  X(a_gpu_is_chosen_by_any_name)                     \
  X(settings_are_kept)                               \
  X(allocators_follow_their_options)                 \
  X(a_peer_uses_a_buffer_only_if_it_is_shared)       \
  X(the_cache_reuses_and_gives_back)                 \
  X(pinned_memory_is_used_in_place)                  \
  X(foreign_memory_is_borrowed)                      \
  X(copies_and_fills_keep_to_their_ranges)           \
  X(a_stream_copies_in_order)                        \
  X(views_wait_for_the_work)                         \
  X(bad_ranges_are_refused)                          \
  X(parts_are_tracked_apart)                         \
  X(parts_are_copied_within_one_buffer)              \
  X(code_loads_from_memory)                          \
  X(kernels_describe_themselves)                     \
  X(a_stack_is_sized)                                \
  X(variables_are_read_written_and_passed)           \
  X(grids_have_three_dimensions)                     \
  X(arguments_are_packed_or_declared)                \
  X(a_launch_names_one_buffer_twice)                 \
  X(repeated_launches_take_every_form)               \
  X(bad_launches_are_refused)                        \
  X(a_launch_does_not_allocate)                      \
  X(streams_follow_their_options)                    \
  X(a_full_queue_is_a_status)                        \
  X(threads_share_what_they_only_read)               \
  X(recordings_replay_and_change)                    \
  X(bad_steps_are_refused)                           \
  X(waits_time_out_and_then_succeed)                 \
  X(a_stream_waits_for_another)                      \
  X(a_callback_runs_between_launches)                \
  X(signals_are_changed_and_awaited)                 \
  X(signals_are_lent_and_borrowed)                   \
  X(foreign_code_is_borrowed)                        \
  X(a_stream_waits_for_a_signal_and_lowers_another)  \
  X(a_lent_buffer_waits_for_its_borrower)            \
  X(nodes_agree_with_agents)                         \
  X(links_are_those_of_rocr)                         \
  X(a_module_lists_its_kernels_and_variables)        \
  X(arguments_and_registers_are_described)           \
  X(a_workgroup_is_suggested)                        \
  X(the_host_defines_variables)                      \
  X(a_read_follows_a_launch_on_bare_pointers)        \
  X(a_freed_address_is_kept_for_a_pending_launch)    \
  X(a_stream_reuses_what_it_has_freed)               \
  X(ordinary_memory_is_read_during_the_call)         \
  X(bad_bare_pointers_are_refused)                   \
  X(parameters_are_checked_and_can_be_declared)      \
  X(pointers_are_looked_up)                          \
  X(pitched_memory_is_copied_and_filled)             \
  X(boxes_are_copied_between_buffers)                \
  X(bare_pointers_are_recorded)                      \
  X(a_stream_captures_its_work)                      \
  X(a_recording_takes_anothers_steps)                \
  X(a_batch_rings_at_its_end)                        \
  X(threads_share_a_stream_a_kernel_and_a_recording) \
  X(threads_launch_on_one_buffer)                    \
  X(a_wait_holds_up_no_launch)                       \
  X(output_goes_to_a_sink)                           \
  X(a_kernel_calls_a_host_function)                  \
  X(the_heap_has_a_limit)                            \
  X(a_cooperative_launch_has_a_barrier)              \
  X(a_trace_times_launches_and_copies)               \
  X(a_grant_is_given_and_taken_back)                 \
  X(another_process_imports_a_buffer)                \
  X(a_dma_buf_is_exported_and_imported)              \
  X(a_mapped_buffer_grows_and_shrinks)               \
  X(shared_pages_are_advised_and_prefetched)         \
  X(the_callers_pages_are_shared)                    \
  X(dataflow_and_pm4_give_the_same_results)          \
  X(a_child_of_fork_gets_a_status)

// These stop a queue or a GPU, which a real one is spared. The last leaves the GPU unusable.
#define HARMFUL_TESTS(X)                            \
  X(debug_mode_reports_an_overrun)                  \
  X(a_trap_stops_one_queue)                         \
  X(a_memory_fault_names_the_buffer_and_the_kernel)

void skip(const char *name, const char *reason);

// It runs before anything has opened ROCr.
void gpus_are_listed_without_rocr(void);
// What the second process of the test of IPC does.
void mix_imported_buffer(void);

#define DECLARE(name) void name(void);
TESTS(DECLARE)
HARMFUL_TESTS(DECLARE)

#endif
