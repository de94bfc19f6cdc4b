// Says which lock guards what. Clang checks it, under -Wthread-safety.
#pragma once

#ifdef __clang__
#define TWILL_THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define TWILL_THREAD_SAFETY(attribute)
#endif

#define TWILL_CAPABILITY TWILL_THREAD_SAFETY(capability("lock"))
#define TWILL_GUARDED_BY(lock) TWILL_THREAD_SAFETY(guarded_by(lock))
#define TWILL_REQUIRES(lock) TWILL_THREAD_SAFETY(requires_capability(lock))
#define TWILL_UNCHECKED TWILL_THREAD_SAFETY(no_thread_safety_analysis)
#define TWILL_ASSERTS_HELD TWILL_THREAD_SAFETY(assert_capability())
