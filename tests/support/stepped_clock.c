// Preloaded into a test's own processes, this offsets their wall clock by the nanoseconds in the file PACE_CLOCK_STEP.
// The machine's clock is never set. Deadlines on the wall clock are moved back, since the kernel keeps the true one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const volatile int64_t* step;
static int (*true_time)(clockid_t, struct timespec*);

__attribute__((constructor)) static void start(void) {
  true_time = NEXT(clock_gettime);
  step = mmap(NULL, sizeof *step, PROT_READ, MAP_SHARED, open(getenv("PACE_CLOCK_STEP"), O_RDONLY), 0);
}

static struct timespec moved(struct timespec time, int64_t by) {
  const __int128 total = (__int128)time.tv_sec * 1000000000 + time.tv_nsec + by;
  return (struct timespec){total / 1000000000, total % 1000000000};
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  if (!step) start();
  const int status = true_time(clock, time);
  if (clock == CLOCK_REALTIME) *time = moved(*time, *step);
  return status;
}

int gettimeofday(struct timeval* time, void* zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

int sem_timedwait(sem_t* semaphore, const struct timespec* deadline) {
  const struct timespec true_deadline = moved(*deadline, -*step);
  return NEXT(sem_timedwait)(semaphore, &true_deadline);
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const struct timespec* deadline) {
  const struct timespec true_deadline = moved(*deadline, -*step);
  return NEXT(pthread_mutex_timedlock)(mutex, &true_deadline);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const struct timespec* deadline) {
  // A condition may be on the steady clock, whose deadlines lie decades before the wall clock's.
  const struct timespec true_deadline = moved(*deadline, deadline->tv_sec > 1000000000 ? -*step : 0);
  return NEXT(pthread_cond_timedwait)(condition, mutex, &true_deadline);
}
