// Starts one process. JavaScript cannot run between vfork and execve, so the runtime compiles this file when the first
// task starts; see vfork.ts. It needs no header and no library.
//
// Until execve the child shares drover's memory and runs on the calling thread's stack. It therefore makes only raw
// system calls, which enter no wrapper that a site has preloaded and take no lock.

#ifdef __aarch64__
enum { DUP3 = 24, FCNTL = 25, CHDIR = 49, EXIT = 94, SIGACTION = 134, SIGMASK = 135, SETPGID = 154, GETPID = 172 };
enum { EXECVE = 221, WAIT4 = 260, PRLIMIT = 261 };
#else
enum { SIGACTION = 13, SIGMASK = 14, GETPID = 39, EXECVE = 59, WAIT4 = 61, FCNTL = 72, CHDIR = 80, SETPGID = 109 };
enum { EXIT = 231, DUP3 = 292, PRLIMIT = 302 };
#endif
enum { CLOSE_RANGE = 436, F_SETOWN = 8, SIG_SETMASK = 2, SIGNAL_SET_BYTES = 8, LAST_SIGNAL = 64, CANNOT_RUN = 127 };

struct Limit {
  long resource, soft, hard;
};

struct Descriptors {
  int lifeline[2];
  int count;
  // These become 0, 1, 2 and so on. None is below `count`.
  int sources[];
};

static int (*vfork)(void);
static long (*syscall)(long number, long, long, long, long);
static int *errno;
// The child leaves its errno here if it cannot become the program.
static volatile int failure;

void link_libc(void *vfork_address, void *syscall_address, int *errno_address) {
  vfork = vfork_address;
  syscall = syscall_address;
  errno = errno_address;
}

// A system call of the child that must succeed.
static void require(long number, long first, long second, long third) {
  if (syscall(number, first, second, third, 0) != -1) return;
  failure = *errno;
  for (;;) syscall(EXIT, CANNOT_RUN, 0, 0, 0);
}

static void prepare_child(char *folder, struct Descriptors *fds, struct Limit *limits, int limit_count) {
  // The lifeline is tied before the program runs, so that no moment exists at which a killed drover leaves it behind.
  require(SETPGID, 0, 0, 0);
  long group = syscall(GETPID, 0, 0, 0, 0);
  for (int end = 0; end < 2; end++) require(FCNTL, fds->lifeline[end], F_SETOWN, -group);

  if (folder) require(CHDIR, (long)folder, 0, 0);
  for (int target = 0; target < fds->count; target++) require(DUP3, fds->sources[target], target, 0);
  // Before Linux 5.9 this fails, and the caller has marked the other descriptors to close on exec.
  syscall(CLOSE_RANGE, fds->count, 0x7fffffff, 0, 0);
  for (int at = 0; at < limit_count; at++) require(PRLIMIT, 0, limits[at].resource, (long)&limits[at].soft);

  // execve keeps ignored signals ignored, and one of drover's handlers must not run in the child before that.
  // The kernel refuses this for SIGKILL and SIGSTOP, which need no reset.
  long default_action[4] = {0}, no_signals = 0;
  for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
    syscall(SIGACTION, signal, (long)default_action, 0, SIGNAL_SET_BYTES);
  }
  syscall(SIGMASK, SIG_SETMASK, (long)&no_signals, 0, SIGNAL_SET_BYTES);
}

// Returns the pid, or an errno negated. `folder` may be null.
int start(char *path, char **argv, char **envp, char *folder, struct Descriptors *fds, struct Limit *limits,
          int limit_count) {
  long all_signals = -1, own_mask;
  failure = 0;
  syscall(SIGMASK, SIG_SETMASK, (long)&all_signals, (long)&own_mask, SIGNAL_SET_BYTES);
  int pid = vfork();
  if (pid == 0) {
    prepare_child(folder, fds, limits, limit_count);
    require(EXECVE, (long)path, (long)argv, (long)envp);
  }
  if (pid < 0) failure = *errno;
  else if (failure) syscall(WAIT4, pid, 0, 0, 0);
  syscall(SIGMASK, SIG_SETMASK, (long)&own_mask, 0, SIGNAL_SET_BYTES);
  return failure ? -failure : pid;
}
