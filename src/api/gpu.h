// The part of shmem_init_thread that concerns GPUs.
#pragma once

#include "shmemx.h"

namespace twill::api {

inline constexpr int gpu_bits = SHMEM_DEVICE_HOST_INIT | SHMEM_DEVICE_KERNEL_INIT;

inline bool asks_for_gpu(int requested) { return requested > 0 && (requested & gpu_bits) != 0; }

int init_with_gpu(int requested, int* provided);

}  // namespace twill::api
