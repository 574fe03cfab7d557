/* Usage: member NAME OTHER...
   Each rank prints where it runs. None ends before the other members have started, so they must run at once. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, size;
  char host[256], line[4096];
  cpu_set_t cpus;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  gethostname(host, sizeof host);
  sched_getaffinity(0, sizeof cpus, &cpus);
  const char *note = getenv("NOTE");
  int length = sprintf(line, "%s %d %d %s %s %s ", argv[1], rank, size, host, getenv("OMP_NUM_THREADS"), note ? note : "-");
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &cpus)) length += sprintf(line + length, "%d,", cpu);
  line[length - 1] = '\n';
  write(1, line, length);
  fclose(fopen(argv[1], "w"));
  for (int other = 2; other < argc; other++)
    while (access(argv[other], F_OK) != 0) usleep(20000);
  MPI_Finalize();
  return 0;
}
