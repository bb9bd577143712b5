// This process's place in the MPI job: joining it, agreeing with the other ranks, and leaving it.
#ifndef MPI_JOB_H
#define MPI_JOB_H

#include <mpi.h>
#include <stdbool.h>

enum { JOB_CALL_SIZE = 128 };

typedef struct {
  MPI_Comm comm; // a copy of the world, so that no message meets a host's; its errors are fatal
  int mpi_rank, size;
  int local_rank, local_size; // among the ranks on this node
  int cores;                  // this rank's share of those that it may run on
  bool cuda_aware;
} job_info;

// Joins the job at the first call, which is collective, initialising MPI if the host has not.
// Returns NULL, and the reason, if MPI cannot be used.
const job_info *job_join(const char **problem);

// Collective. Returns whether every rank gave the same `call`. If not, it fills `calls` with
// rank 0's call and the first that differs from it, and `other` with that rank.
bool job_agree(const char *call, char calls[2][JOB_CALL_SIZE], int *other);

#endif
