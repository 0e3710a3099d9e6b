// One search's threads. Tasks are begun and collected in the order given, and a thread waits while its
// task's output is full. So memory is bounded, and the oldest task always has a thread to finish it.
#include "scan-os.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_MATCHES = 32 * 1024, BATCH_HOLES = 1024 };
enum state { WORKING, FULL, DONE };

// Read by scan-pool.ts.
struct batch {
  uint32_t match_count, hole_count;
  struct range holes[BATCH_HOLES];
  uint64_t addresses[BATCH_MATCHES];
  uint32_t patterns[BATCH_MATCHES];
};

struct task {
  struct pool *pool;
  enum state state;
  uint64_t last;
  size_t piece_count;
  struct piece *pieces;
  struct batch *batch;
};

struct pool {
  struct monitor *monitor;
  struct plan *plan;
  atomic_bool stopped;
  uint32_t threads, capacity;
  uint64_t submitted, begun, collected;
  struct task tasks[]; // a ring
};

static void *duplicate(const void *from, size_t size) {
  void *copy = malloc(size);
  return copy ? memcpy(copy, from, size) : NULL;
}

static void wait_until_collected(struct task *task) {
  struct pool *pool = task->pool;
  os_lock(pool->monitor);
  task->state = FULL;
  while (task->state == FULL && !pool->stopped) os_wait(pool->monitor);
  task->batch->match_count = task->batch->hole_count = 0;
  os_unlock(pool->monitor);
}

void report_matches(struct task *task, const uint64_t *addresses, const uint32_t *patterns, size_t count) {
  struct batch *batch = task->batch;
  if (batch->match_count + count > BATCH_MATCHES) wait_until_collected(task);
  memcpy(batch->addresses + batch->match_count, addresses, count * sizeof *addresses);
  memcpy(batch->patterns + batch->match_count, patterns, count * sizeof *patterns);
  batch->match_count += count;
}

void report_hole(struct task *task, uint64_t address, uint64_t length) {
  if (task->batch->hole_count == BATCH_HOLES) wait_until_collected(task);
  task->batch->holes[task->batch->hole_count++] = (struct range){address, length};
}

struct thread {
  struct pool *pool;
  uint8_t room[sizeof(struct worker) + _Alignof(struct worker)];
};

static void *work(void *argument) {
  struct thread *thread = argument;
  struct pool *pool = thread->pool;
  struct worker *worker = (void *)(thread->room + -(uintptr_t)thread->room % _Alignof(struct worker));
  worker->plan = pool->plan;
  worker->stopped = &pool->stopped;
  os_lock(pool->monitor);
  while (!pool->stopped) {
    if (pool->begun == pool->submitted) {
      os_wait(pool->monitor);
      continue;
    }
    struct task *task = worker->task = &pool->tasks[pool->begun++ % pool->capacity];
    os_unlock(pool->monitor);
    scan_pieces(worker, task->pieces, task->piece_count, task->last);
    os_lock(pool->monitor);
    task->state = DONE;
  }
  pool->threads--;
  os_unlock(pool->monitor);
  free(thread);
  return NULL;
}

EXPORT int pw_scan_core_count(void) { return os_core_count(); }

// Stops the threads. Once none is left it frees the pool and returns true; until then, call it again.
EXPORT bool pw_scan_close(struct pool *pool) {
  os_lock(pool->monitor);
  pool->stopped = true;
  os_wake_all(pool->monitor);
  bool idle = pool->threads == 0;
  os_unlock(pool->monitor);
  if (!idle) return false;
  for (uint32_t i = 0; i < pool->capacity; i++) {
    free(pool->tasks[i].pieces);
    free(pool->tasks[i].batch);
  }
  os_monitor_free(pool->monitor);
  free(pool->plan);
  free(pool);
  return true;
}

// At most `capacity` tasks may be submitted and not yet collected.
EXPORT struct pool *pw_scan_open(const struct plan *plan, uint32_t plan_size, uint32_t capacity) {
  struct pool *pool = calloc(1, sizeof *pool + capacity * sizeof(struct task));
  if (!pool) return NULL;
  pool->capacity = capacity;
  pool->plan = duplicate(plan, plan_size);
  if (pool->plan) index_keys(pool->plan);
  if (pool->plan && (pool->monitor = os_monitor_new())) return pool;
  free(pool->plan);
  free(pool);
  return NULL;
}

// Queues a task, and starts another thread if there are fewer than `threads`. False if resources ran out.
EXPORT bool pw_scan_submit(struct pool *pool, const struct piece *pieces, uint32_t count, uint64_t last,
                           uint32_t threads) {
  struct task *task = &pool->tasks[pool->submitted % pool->capacity];
  free(task->pieces);
  struct batch *batch = task->batch ? task->batch : malloc(sizeof *batch);
  *task = (struct task){pool, WORKING, last, count, duplicate(pieces, count * sizeof *pieces), batch};
  if (!task->pieces || !batch) return false;
  batch->match_count = batch->hole_count = 0;
  os_lock(pool->monitor);
  pool->submitted++;
  struct thread *thread = pool->threads < threads ? calloc(1, sizeof *thread) : NULL;
  if (thread) thread->pool = pool;
  if (thread && os_start_thread(work, thread)) pool->threads++;
  else free(thread);
  bool served = pool->threads > 0;
  os_wake_all(pool->monitor);
  os_unlock(pool->monitor);
  return served;
}

// Copies out what the oldest task has ready, and returns the state that it was in. Never waits for it.
EXPORT int pw_scan_collect(struct pool *pool, struct batch *into) {
  struct task *task = &pool->tasks[pool->collected % pool->capacity];
  os_lock(pool->monitor);
  enum state state = task->state;
  if (state != WORKING) {
    const struct batch *batch = task->batch;
    memcpy(into, batch, offsetof(struct batch, holes) + batch->hole_count * sizeof *batch->holes);
    memcpy(into->addresses, batch->addresses, batch->match_count * sizeof *batch->addresses);
    memcpy(into->patterns, batch->patterns, batch->match_count * sizeof *batch->patterns);
    task->state = WORKING;
  }
  if (state == DONE) pool->collected++;
  if (state == FULL) os_wake_all(pool->monitor);
  os_unlock(pool->monitor);
  return state;
}
