// The heap kernel, for 64-bit glibc. TypeScript finds the arenas and the roots. Threads then walk the chunks
// (heap-walk.c), copy out the pointers between them (heap-scan.c), and mark that graph (heap-mark.c), by when the
// target is no longer needed, and check its types (heap-claims.c).
// Records that heap.ts reads or writes have only 64-bit fields.
#pragma once
#include "../scan/scan-os.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = 8, HEADER = 16, MIN_CHUNK = 32, PREV_INUSE = 1, IS_MMAPPED = 2, NON_MAIN_ARENA = 4 };
#define NONE UINT32_MAX

// The low bits of a block's state. UNKNOWN covers what lies between a bad header and the next good one.
enum { USED, FREE, BINNED, FAST, CACHED, TOP, OVERHEAD, UNKNOWN, STATE = 7 };
enum { REACHED = 8, HAS_WEAK = 16, DIRECT_LEAK = 32, INDIRECT_LEAK = 64 };

// An edge is a block's number and these. A weak one may well be left over from the allocator's own lists, or be no
// pointer at all: it keeps a block alive, but is the last choice for saying who holds it.
#define WEAK 0x80000000u
#define INTERIOR 0x40000000u
#define TARGET 0x3fffffffu
// An edge's slot is the word of its block that holds it.
enum { ANY_SLOT = 255 };

// What a block's first word would be as the link of a free list: a block's number and these, or an end.
#define TO_HEADER 0x40000000u
#define PLAIN_END (NONE - 1)
#define MANGLED_END (NONE - 2)

struct vector {
  void *items;
  uint64_t count, capacity;
};

// For CELL_UNITS units of an area: at which of them a chunk starts, and how many chunks start before them.
enum { CELL_UNITS = 32 };
struct cell {
  uint32_t starts, rank;
};

// What marking needs of a block lies together, since it goes from block to block at random.
struct node {
  uint32_t label; // a shape, and after marking a group; for a free chunk, its back link
  uint32_t link;  // after marking, the block that holds this one
  uint32_t first_edge;
};

enum { MAIN_HEAP, THREAD_HEAP, MAPPED_CHUNK };
struct area {
  uint64_t start, end, top, kind;
  uint32_t first, count;
  bool is_unsettled;
  struct vector starts, states; // starts are in units of HEADER bytes
  struct cell *cells;
};

enum { OPTIONAL_ROOT = 1, UNALIGNED_ROOT = 2, HEADER_ROOT = 4 };
struct root {
  uint64_t start, end, tier, flags;
};
struct hit {
  uint64_t address;
  uint32_t edge, tier;
};

enum { BAD_SIZE, BAD_PREV_SIZE, BAD_TOP, UNREADABLE, UNLISTED };
struct finding {
  uint64_t kind, chunk, value, before;
};

enum { ENDS_PLAIN, ENDS_MANGLED, ENDS_ELSEWHERE, WRONG_STATE, WRONG_SIZE, WRONG_BACK_LINK };
struct list {
  uint64_t state, head, size;
  uint64_t count, last, next, ending; // the answer; last and next are chunks
};

enum { DATA, ZEROES_ONLY, TEXT, POINTERS };
struct shape {
  uint64_t size, content, table; // table: a first word that points to a module's constants, as a vtable pointer does
};

// Blocks of one shape that are reached the same way.
enum { FROM_ROOT, FROM_BLOCK, FROM_AFAR, UNJUDGED, LEAKED, LEAKED_INDIRECTLY };
struct group {
  uint64_t kind, shape, parent, slot, is_interior, count, bytes, sample, hit;
};

// A way into a group besides its own. The slot is as in a group.
struct fold {
  uint64_t parent, slot, group;
};

// The pointers in this slot of a group's blocks are left over. SPARE_CAPACITY means those past a std::vector's end,
// and ANY_INTERIOR the interior ones whose slot is not known.
enum { SPARE_CAPACITY = ANY_SLOT + 1, ANY_INTERIOR };
struct stale {
  uint64_t group, slot;
};

// A block's traits: a bit for each of its first words that can be no pointer, and what the very first is.
enum { TRAIT_WORDS = 14, STARTS_WITH_TEXT = 1 << 14, STARTS_WITH_POINTER = 1 << 15 };

// What the pointers in a slot of a group's blocks say of their targets. With no group the slot is a hit; with no slot,
// the pointers are the roots by which the group was reached.
struct claim {
  uint64_t group, slot, least_bytes, most_bytes;
  uint64_t heads;     // in the table of that name: its type, then the types that it starts with, then NONE
  uint64_t forbidden; // traits
  uint64_t links;     // if it is a link of a list or tree, a bit for each slot that is one
  uint64_t is_owner;
};

// What three words in a row say of a block, if they are a std::vector.
struct length {
  uint32_t block, words;
};

struct scan_task {
  const struct area *area;
  struct root root;
  uint32_t from, to;
  struct vector edges, slots, hits, lengths;
};

enum { ZONE_SHIFT = 30, ZONES = 1 << 17, MAX_SHAPES = 1 << 16, MAX_FINDINGS = 1000 };
enum { NO_FAILURE, NO_MEMORY, TOO_MANY };

struct heap {
  atomic_bool stopped;
  atomic_int running, working, failure;
  _Atomic uint64_t next_task, task_count, missing_bytes, first_missing, edge_count;
  void (*step)(struct heap *, uint64_t task, void *window);
  void (*finish)(struct heap *);
  struct monitor *monitor;
  uint64_t most_blocks, most_edges, address_mask;

  struct vector pieces, areas, roots, constants, probes, lists, holders, unsettled, owned;
  struct vector mapped, findings, shapes, groups, hits, tasks, answer, folds, stale, claims, heads, regions;
  uint8_t zones[ZONES / 8]; // a bit for each GiB that has part of an area
  uint8_t mapped_zones[ZONES / 8]; // and for each that has anything mapped
  bool names_holders;
  uint32_t count;
  uint8_t *states, *slots;
  uint16_t *traits;
  struct node *nodes;
  uint32_t *edges, *shape_table;
  uint32_t *spare_edges; // for each block, how many of its last edges lie past the end if it is a std::vector's
};

#define ITEMS(type, vector) ((type *)(vector).items)
#define PUSH(heap, vector, type, ...)                                                       \
  do {                                                                                      \
    if ((vector).count < (vector).capacity || heap_grow(heap, &(vector), sizeof(type)))     \
      ITEMS(type, vector)[(vector).count++] = (type){__VA_ARGS__};                          \
  } while (0)

void heap_fail(struct heap *heap, int failure);
bool heap_grow(struct heap *heap, struct vector *vector, size_t size);
void *heap_zeroed(struct heap *heap, size_t count, size_t size);
void heap_clear(struct vector *vector);
void heap_report(struct heap *heap, struct finding finding);
static inline bool halted(const struct heap *heap) { return atomic_load_explicit(&heap->stopped, memory_order_relaxed); }

// One thread's view of the target: `length` bytes from `address`, which are in `bytes` unless `kind` says otherwise.
enum { WINDOW_BYTES = 256 * 1024 };
struct window {
  uint64_t address, length;
  enum kind kind; // BYTES, ZEROES or MISSING
  uint8_t *bytes, room[WINDOW_BYTES + 2 * CACHE_LINE];
};
void heap_load(const struct heap *heap, struct window *window, uint64_t address, uint64_t ahead);

// Brings `address` into view, reading up to `ahead` bytes if it must read. Returns how many bytes from it are in view.
static inline uint64_t see(const struct heap *heap, struct window *window, uint64_t address, uint64_t ahead) {
  if (address - window->address >= window->length) heap_load(heap, window, address, ahead);
  return window->length - (address - window->address);
}

static inline uint64_t word_at(const struct window *window, uint64_t address) {
  uint64_t word = 0;
  if (window->kind == BYTES) memcpy(&word, window->bytes + (address - window->address), WORD);
  return word;
}

static inline uint64_t chunk_of(const struct area *area, uint32_t block) {
  uint32_t index = block - area->first;
  return index < area->count ? area->start + (uint64_t)ITEMS(uint32_t, area->starts)[index] * HEADER : area->end;
}

// As malloc_usable_size: a chunk also has the first word of the next.
static inline uint64_t usable_size(const struct area *area, uint32_t block) {
  return chunk_of(area, block + 1) - chunk_of(area, block) - (area->kind == MAPPED_CHUNK ? HEADER : WORD);
}

const struct area *heap_area_at(const struct heap *heap, uint64_t address);
const struct area *heap_area_of(const struct heap *heap, uint32_t block);

// The chunk that holds an address. `*area` is tried first, and becomes the chunk's.
static inline uint32_t chunk_at(const struct heap *heap, const struct area **area, uint64_t address) {
  uint64_t zone = (address >> ZONE_SHIFT) % ZONES;
  if (!(heap->zones[zone / 8] >> zone % 8 & 1)) return NONE;
  const struct area *in = *area;
  if (address - in->start >= in->end - in->start) {
    if (!(in = heap_area_at(heap, address))) return NONE;
    *area = in;
  }
  if (!in->cells) return in->first;
  uint64_t unit = (address - in->start) / HEADER;
  struct cell cell = in->cells[unit / CELL_UNITS];
  return in->first + cell.rank + __builtin_popcount(cell.starts << (CELL_UNITS - 1 - unit % CELL_UNITS)) - 1;
}

// Whether a chunk starts in the unit that holds this address, which is in the area or at its end.
static inline bool starts_chunk(const struct area *area, uint64_t address) {
  uint64_t unit = (address - area->start) / HEADER;
  return area->cells ? area->cells[unit / CELL_UNITS].starts >> unit % CELL_UNITS & 1 : unit == 0;
}

void heap_probe(struct heap *heap, uint64_t task, void *window);
void heap_walk(struct heap *heap, uint64_t task, void *window);
void heap_number(struct heap *heap);
void heap_plan_scan(struct heap *heap);
void heap_scan(struct heap *heap, uint64_t task, void *window);
void heap_join(struct heap *heap);
void heap_follow(struct heap *heap);
void heap_mark(struct heap *heap);
void heap_mark_if(struct heap *heap, bool has_changed);
void heap_mark_again(struct heap *heap);
void heap_list_slots(struct heap *heap);
void heap_check_claims(struct heap *heap);
