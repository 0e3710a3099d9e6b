#include "../library.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int wake_fd = -1;
static volatile sig_atomic_t told_to_end;

// A signalfd would need these signals blocked in every thread, and the runtime's threads are not ours to change.
static void wake(int number) {
  int saved = errno;
  if (number != SIGCHLD) told_to_end = 1;
  eventfd_write(wake_fd, 1);
  errno = saved;
}

static struct sigaction earlier[NSIG];

static int ends_process(int number) {
  const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, SIGPIPE};
  for (size_t at = 0; at < sizeof harmless / sizeof *harmless; at++)
    if (number == harmless[at]) return 0;
  return 1;
}

static int is_crash(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGTRAP ||
         number == SIGSYS || number == SIGABRT;
}

// From elsewhere, any such signal asks for a clean end. The runtime keeps those that it raises itself: its garbage
// collector stops threads with one, and a real crash cannot be returned from.
static void on_ending_signal(int number, siginfo_t *info, void *context) {
  // The last tick of pw_ptrace_seize's timer may come late.
  if (number == SIGALRM && info->si_code == SI_KERNEL) return;
  const struct sigaction *theirs = &earlier[number];
  int is_own = info->si_code > 0 ? is_crash(number) : info->si_pid == getpid();
  if (is_own && theirs->sa_handler != SIG_DFL && theirs->sa_handler != SIG_IGN) {
    if (theirs->sa_flags & SA_SIGINFO) theirs->sa_sigaction(number, info, context);
    else theirs->sa_handler(number);
  } else if (is_own && is_crash(number)) {
    signal(number, SIG_DFL);
    raise(number);
  } else {
    wake(number);
  }
}

// A SIGCHLD for each stop is wasted on a tracer that is awake and asking.
static int stops_are_muted;

static void mute_stops(int mute) {
  struct sigaction action = {.sa_handler = wake, .sa_flags = SA_RESTART | (mute ? SA_NOCLDSTOP : 0)};
  if (mute != stops_are_muted) sigaction(SIGCHLD, &action, NULL);
  stops_are_muted = mute;
}

EXPORT int pw_become_supervisor(void) {
  wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1)) return -errno;
  prctl(PR_SET_NAME, "pagewalk-tracer");
  struct sigaction action = {.sa_handler = wake, .sa_flags = SA_RESTART};
  sigset_t handled;
  sigemptyset(&handled);
  sigaction(SIGCHLD, &action, NULL);
  sigaddset(&handled, SIGCHLD);
  for (int number = 1; number < NSIG; number++) {
    if (!ends_process(number) || sigaction(number, NULL, &earlier[number])) continue;
    action = earlier[number];
    action.sa_sigaction = on_ending_signal;
    action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_NODEFER)) | SA_SIGINFO | SA_RESTART;
    if (sigaction(number, &action, NULL) == 0) sigaddset(&handled, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
  signal(SIGPIPE, SIG_IGN);
  return 0;
}

EXPORT int pw_told_to_end(void) { return told_to_end; }

// The last entry of `fds` is left free for the wake-up descriptor. Returns 0 if only the others ended the sleep.
EXPORT int pw_poll(struct pollfd *fds, int count, int timeout_ms) {
  eventfd_t wakes;
  // A stop may have come unannounced, so the caller has to ask once more before it sleeps.
  int were_muted = stops_are_muted;
  if (were_muted) timeout_ms = 0;
  mute_stops(0);
  fds[count - 1] = (struct pollfd){.fd = wake_fd, .events = POLLIN};
  int ready = poll(fds, count, timeout_ms);
  if (ready < 0 || fds[count - 1].revents) eventfd_read(wake_fd, &wakes);
  return were_muted || ready <= 0 || fds[count - 1].revents;
}

static long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Yields between tries, since the awaited thread may need this processor.
EXPORT int pw_next_status(int which, int *status, int patience_us) {
  long deadline = microseconds() + patience_us;
  int tid;
  if (patience_us > 0) mute_stops(1);
  while ((tid = waitpid(which, status, WNOHANG | __WALL)) == 0 && microseconds() < deadline) sched_yield();
  return tid < 0 ? -errno : tid;
}

EXPORT void pw_set_nonblocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

EXPORT int pw_kill(int pid, int number) { return kill(pid, number) ? -errno : 0; }
