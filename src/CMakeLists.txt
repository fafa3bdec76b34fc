# Nothing here includes gRPC, and only wire/ includes protobuf.

add_library(linalgd_core STATIC
  base/machine.cc base/text.cc base/units.cc core/checking.cc core/mix.cc core/problem.cc
  core/shape.cc)
target_link_libraries(linalgd_core PUBLIC Threads::Threads)

add_library(linalgd_ops STATIC
  ops/array_plans.cc ops/conversion.cc ops/cost.cc ops/irregular.cc ops/mixed.cc
  ops/operation.cc ops/plan.cc ops/planner.cc ops/table.cc ops/transfer.cc ops/view.cc)
target_link_libraries(linalgd_ops PUBLIC linalgd_core)

add_library(linalgd_ipc STATIC ipc/messages.cc ipc/socket.cc)
target_link_libraries(linalgd_ipc PUBLIC linalgd_core)

add_library(linalgd_engine STATIC
  memory/arena.cc memory/device_arena.cc memory/line.cc memory/residents.cc memory/segment.cc
  schedule/abandoned.cc schedule/affinity.cc schedule/dispatch.cc schedule/engine.cc
  schedule/isolation.cc schedule/mover.cc schedule/pieces.cc schedule/recovery.cc
  schedule/scheduler.cc
  supervise/child.cc supervise/exits.cc supervise/subprocesses.cc supervise/supervisor.cc)
target_link_libraries(linalgd_engine PUBLIC linalgd_ipc linalgd_ops)

add_library(linalgd_worker STATIC
  worker/device_cache.cc worker/mender.cc worker/runner.cc worker/self_test.cc worker/slabs.cc)
target_link_libraries(linalgd_worker PUBLIC linalgd_ipc linalgd_ops)

add_library(linalgd_wire STATIC
  wire/array_steps.cc wire/fields.cc wire/items.cc wire/lengths.cc wire/operands.cc
  wire/outputs.cc wire/program.cc wire/receive.cc wire/reply.cc wire/request.cc)
target_link_libraries(linalgd_wire PUBLIC linalgd_messages linalgd_ops)

linalgd_use_prelude(standard linalgd_core linalgd_ops linalgd_ipc linalgd_engine linalgd_worker)
linalgd_use_prelude(protobuf linalgd_wire)

if(LINALGD_SANITIZER)
  return()
endif()

add_subdirectory(backend)

add_library(linalgd_worker_main OBJECT worker/main.cc worker/worker.cc)
linalgd_use_prelude(standard linalgd_worker_main)
foreach(backend IN LISTS LINALGD_BACKENDS)
  add_executable(linalgd-${backend}-worker)
  target_link_libraries(linalgd-${backend}-worker
    PRIVATE linalgd_worker_main linalgd_worker linalgd_${backend}_backend linalgd_host)
endforeach()
