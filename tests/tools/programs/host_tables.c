/* In each of two lives of the library, reaches every PE and says how the host's tables are mapped.
 */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static int visits;

static const char* mapping_of_tables(void) {
  const char* mapping = "none";
  char line[4096];
  FILE* const maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, "twill-tables") != NULL) mapping = strstr(line, " r--s ") ? "read" : "write";
  }
  (void)fclose(maps);
  return mapping;
}

int main(void) {
  for (int life = 1; life <= 2; ++life) {
    shmem_init();
    for (int pe = 0; pe < shmem_n_pes(); ++pe) shmem_int_atomic_inc(&visits, pe);
    shmem_barrier_all();
    if (visits != life * shmem_n_pes()) return 1;
    puts(mapping_of_tables());
    shmem_finalize();
    if (strcmp(mapping_of_tables(), "none") != 0) return 2;
  }
  return 0;
}
