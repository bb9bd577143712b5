// Starts and ends MPI. There is one job for the process, as there is one MPI.
#include "mpi/job.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static job_info job;
static pid_t member; // the process that joined

bool job_agree(const char *call, char calls[2][JOB_CALL_SIZE], int *other) {
  // A bit on which the ranks differ ends up clear both in the text and in its complement.
  unsigned char bits[2][JOB_CALL_SIZE];
  char mine[JOB_CALL_SIZE] = {0};
  snprintf(mine, sizeof mine, "%s", call);
  for (int i = 0; i < JOB_CALL_SIZE; i++) bits[0][i] = mine[i], bits[1][i] = ~mine[i];
  MPI_Allreduce(MPI_IN_PLACE, bits, sizeof bits, MPI_BYTE, MPI_BAND, job.comm);
  bool same = true;
  for (int i = 0; i < JOB_CALL_SIZE; i++) same &= (bits[0][i] | bits[1][i]) == UCHAR_MAX;
  if (same) return true;

  memcpy(calls[0], mine, sizeof mine);
  memcpy(calls[1], mine, sizeof mine);
  MPI_Bcast(calls[0], JOB_CALL_SIZE, MPI_CHAR, 0, job.comm);
  *other = strcmp(calls[0], mine) == 0 ? job.size : job.mpi_rank;
  MPI_Allreduce(MPI_IN_PLACE, other, 1, MPI_INT, MPI_MIN, job.comm);
  MPI_Bcast(calls[1], JOB_CALL_SIZE, MPI_CHAR, *other, job.comm);
  return false;
}

static bool has_ended(void) {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended;
}

// A rank that fails takes the job with it, since the others may be waiting for it. One that
// succeeds answers their collective calls, so that those fail and do not hang.
static void leave(int status, void *unused) {
  (void)unused;
  if (getpid() != member || has_ended()) return;
  fflush(NULL);
  if (status != 0 && job.size > 1) {
    fprintf(stderr, "moonwarp: rank %d of %d ended with status %d, so the job ends\n", job.mpi_rank,
            job.size, status);
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  char calls[2][JOB_CALL_SIZE];
  for (int other = 0; !job_agree("the end of its script", calls, &other);) continue;
  MPI_Finalize();
}

// Each core that this rank may run on counts as a fraction: one over the ranks that may use it.
static int share_cores(MPI_Comm node) {
  cpu_set_t mine;
  if (sched_getaffinity(0, sizeof mine, &mine) != 0) CPU_ZERO(&mine);
  int users[CPU_SETSIZE];
  for (int core = 0; core < CPU_SETSIZE; core++) users[core] = CPU_ISSET(core, &mine) != 0;
  MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  double share = 1e-6; // for the rounding of the fractions
  for (int core = 0; core < CPU_SETSIZE; core++)
    if (CPU_ISSET(core, &mine)) share += 1.0 / users[core];
  if (CPU_COUNT(&mine) == 0) share = (double)sysconf(_SC_NPROCESSORS_ONLN) / job.local_size;
  return share < 1 ? 1 : (int)share;
}

// Open MPI and MPICH can be asked. The standard has no way.
static bool is_cuda_aware(void) {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) || defined(MPIX_GPU_SUPPORT_CUDA)
  return MPIX_Query_cuda_support();
#else
  return false;
#endif
}

static void start(void) {
  int started = 0, level = 0;
  MPI_Initialized(&started);
  if (!started) MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_dup(MPI_COMM_WORLD, &job.comm);
  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(job.comm, &job.mpi_rank);
  MPI_Comm_size(job.comm, &job.size);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(job.comm, MPI_COMM_TYPE_SHARED, job.mpi_rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &job.local_rank);
  MPI_Comm_size(node, &job.local_size);
  job.cores = share_cores(node);
  MPI_Comm_free(&node);
  job.cuda_aware = is_cuda_aware();
  member = getpid();
  if (!started) on_exit(leave, NULL);
}

const job_info *job_join(const char **problem) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  *problem = "MPI has been finalised";
  if (has_ended()) return NULL;
  pthread_once(&once, start);
  *problem = "MPI cannot be used after fork";
  return getpid() == member ? &job : NULL;
}
