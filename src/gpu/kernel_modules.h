// The program's translation units that include shmemg.h. Each has its own copy of the kernels'
// state, which is why none needs relocatable device code. Failures throw Error.
#pragma once

#include "cuda/gpu.h"
#include "twill/kernel_abi.h"

namespace twill::gpu {

// Static initialisers and destructors call these two, at any time.
void add_module(const kernel::Module& module);
void remove_module(const kernel::Module& module);

// Also to those that are added before the withdrawal.
void publish_to_modules(cuda::Gpu& gpu, const kernel::State& state);
void withdraw_from_modules();

// The state has been published.
void launch_in_module(const kernel::StreamStep& step, cuda::ProgramStream stream);

}  // namespace twill::gpu
