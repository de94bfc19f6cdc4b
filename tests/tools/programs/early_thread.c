// A library that starts a thread as it is loaded, as OpenBLAS does.
#include <pthread.h>
#include <unistd.h>

static void* idle(void* unused) {
  pause();
  return unused;
}

__attribute__((constructor)) static void start_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
}
