/* Preloaded into Hydra, it gives each PE a process group in place of a session. Linux may share the
   cores among sessions first, and a PE that yields then gives nothing to another. */
#include <unistd.h>

pid_t setsid(void) { return setpgid(0, 0) == 0 ? getpid() : -1; }
