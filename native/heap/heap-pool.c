// A heap's tables, its reader and its threads. Each phase runs in the background until pw_heap_status says it is over.
#include "heap.h"

void heap_fail(struct heap *heap, int failure) {
  heap->failure = failure;
  heap->stopped = true;
}

bool heap_grow(struct heap *heap, struct vector *vector, size_t size) {
  uint64_t capacity = vector->capacity ? 2 * vector->capacity : 4;
  void *items = realloc(vector->items, capacity * size);
  if (items) *vector = (struct vector){items, vector->count, capacity};
  else heap_fail(heap, NO_MEMORY);
  return items;
}

void *heap_zeroed(struct heap *heap, size_t count, size_t size) {
  void *items = calloc(count + 1, size);
  if (!items) heap_fail(heap, NO_MEMORY);
  return items;
}

void heap_clear(struct vector *vector) {
  free(vector->items);
  *vector = (struct vector){0};
}

void heap_report(struct heap *heap, struct finding finding) {
  os_lock(heap->monitor);
  if (heap->findings.count < MAX_FINDINGS)
    PUSH(heap, heap->findings, struct finding, finding.kind, finding.chunk, finding.value, finding.before);
  os_unlock(heap->monitor);
}

static int64_t read_piece(const struct piece *piece, uint64_t offset, uint64_t length, uint8_t *into) {
  switch (piece->kind) {
  case PROCESS: return os_read_process(piece->handle, &(struct range){piece->address + offset, length}, 1, into);
  case FILE_RANGE: return os_read_file(piece->handle, piece->source + offset, length, into);
#ifndef _WIN32
  case MAPPED_FILE: return os_read_mapped(piece->file, piece->source + offset, length, into);
#endif
  case BYTES: memcpy(into, (const uint8_t *)piece->source + offset, length); return length;
  default: return NOTHING_FURTHER;
  }
}

void heap_load(const struct heap *heap, struct window *window, uint64_t address, uint64_t ahead) {
  const struct piece *pieces = heap->pieces.items;
  uint64_t low = 0;
  for (uint64_t high = heap->pieces.count; low < high;) {
    uint64_t middle = (low + high) / 2;
    if (pieces[middle].address + pieces[middle].length <= address) low = middle + 1;
    else high = middle;
  }
  window->address = address;
  window->kind = MISSING;
  if (low == heap->pieces.count || pieces[low].address > address) {
    window->length = (low == heap->pieces.count ? UINT64_MAX : pieces[low].address) - address;
    return;
  }
  const struct piece *piece = pieces + low;
  uint64_t offset = address - piece->address;
  window->length = piece->length - offset;
  if (piece->kind == ZEROES) window->kind = ZEROES;
  // The kernel copies fastest between places that are aligned alike.
  uint64_t source = piece->kind == FILE_RANGE ? piece->source + offset : address;
  window->bytes = window->room + (source - (uintptr_t)window->room) % CACHE_LINE;
  int64_t got = read_piece(piece, offset, least(window->length, least(ahead, WINDOW_BYTES)), window->bytes);
  if (got > 0) window->kind = BYTES, window->length = got;
  else if (got == BAD_PAGE) window->length = least(window->length, PAGE - address % PAGE);
}

const struct area *heap_area_at(const struct heap *heap, uint64_t address) {
  const struct area *areas = heap->areas.items;
  for (uint64_t low = 0, high = heap->areas.count; low < high;) {
    uint64_t middle = (low + high) / 2;
    if (address < areas[middle].start) high = middle;
    else if (address >= areas[middle].end) low = middle + 1;
    else return areas + middle;
  }
  return NULL;
}

const struct area *heap_area_of(const struct heap *heap, uint32_t block) {
  const struct area *areas = heap->areas.items;
  uint64_t low = 0;
  for (uint64_t high = heap->areas.count; high - low > 1;) {
    uint64_t middle = (low + high) / 2;
    if (areas[middle].first <= block) low = middle;
    else high = middle;
  }
  return areas + low;
}

// The last thread to run out of tasks finishes the phase.
static void *work(void *argument) {
  struct heap *heap = argument;
  struct window *window = heap_zeroed(heap, 0, sizeof *window);
  for (uint64_t task; !halted(heap) && (task = heap->next_task++) < heap->task_count;) heap->step(heap, task, window);
  free(window);
  if (--heap->working == 0 && heap->finish && !halted(heap)) heap->finish(heap);
  heap->running--;
  return NULL;
}

enum { PROBE, WALK, SCAN, FOLLOW, MARK, MARK_LEAKS, MARK_AGAIN, LIST_SLOTS, CHECK_CLAIMS };

EXPORT void pw_heap_start(struct heap *heap, int phase, int threads) {
  if (phase == SCAN) heap_plan_scan(heap);
  heap->next_task = 0;
  heap->task_count = phase > SCAN ? 0 : (uint64_t[]){heap->probes.count, heap->areas.count, heap->tasks.count}[phase];
  heap->step = phase == PROBE ? heap_probe : phase == WALK ? heap_walk : heap_scan;
  heap->finish = (void (*[])(struct heap *)){NULL,      heap_number,     heap_join,       heap_follow,      heap_mark,
                                             heap_mark, heap_mark_again, heap_list_slots, heap_check_claims}[phase];
  heap->names_holders = phase >= MARK && phase != MARK_LEAKS;
  int count = least(threads, heap->task_count ? heap->task_count : 1);
  heap->running = heap->working = count;
  for (int i = 0; i < count; i++) {
    if (os_start_thread(work, heap)) continue;
    heap_fail(heap, NO_MEMORY);
    heap->running--;
  }
}

// -1 while threads run, and then why the phase failed, if it did.
EXPORT int pw_heap_status(const struct heap *heap) { return heap->running ? -1 : heap->failure; }

EXPORT struct heap *pw_heap_open(uint64_t most_blocks, uint64_t most_edges) {
  struct heap *heap = calloc(1, sizeof *heap);
  if (heap && (heap->monitor = os_monitor_new())) {
    heap->most_blocks = least(most_blocks, TARGET - 3);
    heap->most_edges = least(most_edges, NONE - 1);
    return heap;
  }
  free(heap);
  return NULL;
}

// In the order of TABLES in heap.ts.
enum { AREAS = 1, TABLE_COUNT = 21 };
static struct vector *table(struct heap *h, int which) {
  return (struct vector *[TABLE_COUNT]){&h->pieces,  &h->areas,     &h->roots, &h->constants, &h->probes,   &h->lists,
                                        &h->holders, &h->unsettled, &h->owned, &h->mapped,    &h->findings, &h->shapes,
                                        &h->groups,  &h->hits,      &h->tasks, &h->answer,    &h->folds,    &h->stale,
                                        &h->claims,  &h->heads,     &h->regions}[which];
}

EXPORT void pw_heap_set(struct heap *heap, int which, const uint64_t *items, uint32_t count, uint32_t size) {
  struct vector *vector = table(heap, which);
  heap_clear(vector);
  if (which == AREAS) {
    for (uint32_t i = 0; i < count; i++, items += 4)
      PUSH(heap, *vector, struct area, .start = items[0], .end = items[1], .top = items[2], .kind = items[3]);
  } else if ((vector->items = heap_zeroed(heap, count, size))) {
    memcpy(vector->items, items, (size_t)count * size);
    vector->count = vector->capacity = count;
  }
}

EXPORT uint32_t pw_heap_count(struct heap *heap, int which) { return table(heap, which)->count; }
EXPORT void *pw_heap_items(struct heap *heap, int which) { return table(heap, which)->items; }

// Stops the threads. Once none is left it frees the heap and returns true; until then, call it again.
EXPORT bool pw_heap_close(struct heap *heap) {
  heap->stopped = true;
  if (heap->running) return false;
  for (uint64_t i = 0; i < heap->areas.count; i++) {
    struct area *area = ITEMS(struct area, heap->areas) + i;
    free(area->starts.items), free(area->states.items), free(area->cells);
  }
  for (uint64_t i = 0; i < heap->tasks.count; i++) {
    struct scan_task *task = ITEMS(struct scan_task, heap->tasks) + i;
    free(task->edges.items), free(task->slots.items), free(task->hits.items), free(task->lengths.items);
  }
  for (int i = 0; i < TABLE_COUNT; i++) heap_clear(table(heap, i));
  free(heap->states), free(heap->slots), free(heap->nodes), free(heap->edges), free(heap->shape_table);
  free(heap->spare_edges), free(heap->traits);
  os_monitor_free(heap->monitor);
  free(heap);
  return true;
}
