// Starts processes. JavaScript cannot run between vfork and execve, so the runtime compiles this file when the first
// task starts; see vfork.ts. It needs no header and no library.
//
// Until execve the child shares drover's memory and runs on the calling thread's stack. It therefore makes only raw
// system calls, which enter no wrapper that a site has preloaded and take no lock.

#ifdef __aarch64__
enum { DUP3 = 24, FCNTL = 25, CHDIR = 49, OPENAT = 56, READ = 63, WRITE = 64, EXIT = 94, SIGACTION = 134 };
enum { SIGMASK = 135, SETPGID = 154, GETPID = 172, EXECVE = 221, WAIT4 = 260, PRLIMIT = 261 };
#else
enum { READ = 0, WRITE = 1, SIGACTION = 13, SIGMASK = 14, GETPID = 39, EXECVE = 59, WAIT4 = 61, FCNTL = 72 };
enum { CHDIR = 80, SETPGID = 109, EXIT = 231, OPENAT = 257, DUP3 = 292, PRLIMIT = 302 };
#endif
enum { CLOSE_RANGE = 436, F_SETOWN = 8, SIG_SETMASK = 2, O_RDWR = 2, O_CLOEXEC = 0x80000, EINTR = 4 };
enum { SIGNAL_SET_BYTES = 8, LAST_SIGNAL = 64, CANNOT_RUN = 127 };

struct Limit {
  long resource, soft, hard;
};

// `NativeRequest` in vfork.ts fills this in.
struct Request {
  char *path, **argv, **envp;
  // Null to stay in drover's own.
  char *folder;
  struct Limit *limits;
  int limit_count;
  // The pid, or an errno negated.
  volatile int result;
  // For a starter thread: it writes `number` to this descriptor when `result` is set.
  int reply_fd, number;
  int lifeline[2];
  int fd_count;
  // These become 0, 1, 2 and so on. None is below `fd_count`.
  int fds[];
};

static int (*vfork)(void);
static long (*syscall)(long number, long, long, long, long);
static int *(*errno_location)(void);
// drover's own /proc/self/oom_score_adj, and the text that it held at first.
static long own_score_fd, own_score_length;
static char own_score[8];

static long open_oom_score(void) {
  return syscall(OPENAT, 0, (long)"/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC, 0);
}

// Makes a process the kernel's first choice when memory runs out. Where that is not allowed, the task runs all the same.
static void raise_oom_score(long fd) {
  syscall(WRITE, fd, (long)"1000", 4, 0);
}

void set_up(void *vfork_address, void *syscall_address, void *errno_location_address) {
  vfork = vfork_address;
  syscall = syscall_address;
  errno_location = errno_location_address;
  own_score_fd = open_oom_score();
  own_score_length = syscall(READ, own_score_fd, (long)own_score, sizeof own_score, 0);
}

// A system call of the child that must succeed. If it fails, the child leaves the cause for its parent and exits.
static void require(struct Request *request, long number, long first, long second, long third) {
  if (syscall(number, first, second, third, 0) != -1) return;
  request->result = -*errno_location();
  for (;;) syscall(EXIT, CANNOT_RUN, 0, 0, 0);
}

// execve keeps ignored signals ignored, and one of drover's handlers must not run in the child before that.
static void reset_signals(void) {
  long default_action[4] = {0}, no_signals = 0;
  // The kernel refuses this for SIGKILL and SIGSTOP, which need no reset.
  for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
    syscall(SIGACTION, signal, (long)default_action, 0, SIGNAL_SET_BYTES);
  }
  syscall(SIGMASK, SIG_SETMASK, (long)&no_signals, 0, SIGNAL_SET_BYTES);
}

static void become_program(struct Request *request, int raises_oom_score) {
  // The lifeline is tied before the program runs, so that no moment exists at which a killed drover leaves it behind.
  require(request, SETPGID, 0, 0, 0);
  long group = syscall(GETPID, 0, 0, 0, 0);
  for (int end = 0; end < 2; end++) require(request, FCNTL, request->lifeline[end], F_SETOWN, -group);

  for (int fd = 0; fd < request->fd_count; fd++) require(request, DUP3, request->fds[fd], fd, 0);
  // Before Linux 5.9 this fails, and the caller has marked the other descriptors to close on exec.
  syscall(CLOSE_RANGE, request->fd_count, 0x7fffffff, 0, 0);
  if (request->folder) require(request, CHDIR, (long)request->folder, 0, 0);
  if (raises_oom_score) raise_oom_score(open_oom_score());
  for (int at = 0; at < request->limit_count; at++) {
    require(request, PRLIMIT, 0, request->limits[at].resource, (long)&request->limits[at].soft);
  }
  reset_signals();
  require(request, EXECVE, (long)request->path, (long)request->argv, (long)request->envp);
}

static long set_signal_mask(long mask) {
  long before;
  syscall(SIGMASK, SIG_SETMASK, (long)&mask, (long)&before, SIGNAL_SET_BYTES);
  return before;
}

// Returns when the child has become the program, or has failed to.
static void run(struct Request *request, int raises_oom_score) {
  long own_mask = set_signal_mask(-1);
  request->result = 0;
  int pid = vfork();
  if (pid == 0) become_program(request, raises_oom_score);
  if (pid < 0) request->result = -*errno_location();
  else if (request->result < 0) syscall(WAIT4, pid, 0, 0, 0);
  else request->result = pid;
  set_signal_mask(own_mask);
}

// Starts a process from drover's main thread. The child inherits its score, since opening its own file in /proc would
// add 2% to a short task. Starter threads cannot do that: the score belongs to the whole process.
void start(struct Request *request) {
  raise_oom_score(own_score_fd);
  run(request, 0);
  syscall(WRITE, own_score_fd, (long)own_score, own_score_length, 0);
}

// A starter thread. It reads the address of one request at a time from a pipe.
static void *serve(long requests_fd) {
  for (struct Request *request;;) {
    long count = syscall(READ, requests_fd, (long)&request, sizeof request, 0);
    if (count < 0 && *errno_location() == EINTR) continue;
    if (count != sizeof request) return 0;
    run(request, 1);
    syscall(WRITE, request->reply_fd, (long)&request->number, sizeof request->number, 0);
  }
}

// Returns 0 or an errno. The thread leaves signals to the main one, but for the two that glibc sends to all (32, 33).
int add_thread(int (*pthread_create)(long *thread, void *attributes, void *function, long argument), int requests_fd) {
  long thread, own_mask = set_signal_mask(~(3L << 31));
  int error = pthread_create(&thread, 0, serve, requests_fd);
  set_signal_mask(own_mask);
  return error;
}
