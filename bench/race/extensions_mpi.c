#include "extensions.h"
#include "mpi_job.h"

static void sum_nb(void) {
  MPI_Request request;
  MPI_Iallreduce(source, dest, (int)words, MPI_LONG, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void alltoall_nb(void) {
  MPI_Request request;
  MPI_Ialltoall(source, (int)words, MPI_LONG, dest, (int)words, MPI_LONG, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void reduce_scatter(void) {
  MPI_Reduce_scatter_block(source, dest, (int)words, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

static void swap_unequal(long* to, const long* from) {
  int counts[MOST_PES];
  int starts[MOST_PES];
  int got[MOST_PES];
  int places[MOST_PES];
  for (int pe = 0; pe < pes; ++pe) {
    counts[pe] = (int)words;
    starts[pe] = pe * (int)words;
  }
  MPI_Alltoall(counts, 1, MPI_INT, got, 1, MPI_INT, MPI_COMM_WORLD);
  for (int pe = 0, next = 0; pe < pes; next += got[pe++]) places[pe] = next;
  MPI_Alltoallv(from, counts, starts, MPI_LONG, to, got, places, MPI_LONG, MPI_COMM_WORLD);
}
