// The search kernel. TypeScript compiles patterns into a plan and cuts extents into tasks; a pool of
// threads (scan-pool.c) reads each task block by block (scan-read.c) and matches it in cache (scan-match.c).
#pragma once
#include "../library.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PATTERN_BITS = 14, MAX_PATTERNS = 10000, MAX_PATTERN_BYTES = 4096, BUCKETS = 8, PROBES = 4 };

// These five are written by scan-plan.ts. A field named `…_at` is an offset from the start of the plan.
struct pattern {
  uint32_t length;
  uint32_t words_at;       // its (value, mask) pairs, 8 bytes at a time
  uint32_t anchor, second; // offsets of its rarest bytes; in a filter, anchor starts the probed bytes
  int32_t next;            // the next pattern in its bucket, or -1
  uint32_t sets_at;        // 256 bits for each of its bytes, or 0 if the masks say it all
};

// Tests PROBES adjacent bytes by their nibbles. Each bit of an entry stands for a bucket of patterns.
struct filter {
  uint8_t low[PROBES][16], high[PROBES][16];
  int32_t first[BUCKETS];
  uint32_t least_anchor, greatest_anchor;
};

// The masked 8 bytes at `anchor` in a pattern.
struct table_key {
  uint64_t value;
  uint16_t pattern, anchor;
  uint32_t next; // in its chain, counted from 1
};

// Looks up every `stride`th word of the data by its hash. A pattern has a key for each remainder of the stride.
struct table {
  uint64_t mask;
  uint32_t stride, bits, key_count, greatest_anchor, keys_at;
  // Left as zeroes for index_keys: 1 << bits bytes each, of flags, of bits by a second hash, and of chains' heads.
  uint32_t flags_at, bits_at, heads_at;
};

struct plan {
  uint32_t pattern_count, longest;
  uint32_t filter_count, filters_at, table_count, tables_at;
  uint8_t avx2;
  uint8_t intervals; // each pattern is an interval of unsigned integers, and its words are (first, last - first)
  uint8_t coarse;    // of each 64 starts that hold a match, the lowest is reported in its place
  uint8_t matches_zeroes;
  uint64_t alignment;
  struct pattern patterns[];
};

static inline void *in_plan(const struct plan *plan, uint32_t at) { return (uint8_t *)plan + at; }

// Part of an extent, written by scan-pool.ts. INERT bytes are known to hold no match.
enum kind { PROCESS, FILE_RANGE, BYTES, ZEROES, MISSING, INERT, MAPPED_FILE };
struct known_file;
struct piece {
  uint64_t address, length;
  uint64_t reach;  // bytes from address to the end of the whole extent
  uint64_t source; // a file offset, or a pointer
  int32_t kind, handle;
  const struct known_file *file; // of a MAPPED_FILE
};

struct range {
  uint64_t address, length;
};

struct task;

enum {
  BLOCK = 256 * 1024,  // read at once; small enough to be matched while still in the L2 cache
  WINDOW = 16 * 1024,  // starts whose matches are put in order at once
  FOUND = 32 * 1024,   // a window with more matches is tried again at half its size
  CACHE_LINE = 64,
  OVERREAD = 256,      // vector loads may pass the end of the data by this much
};

// One thread's state.
struct worker {
  _Alignas(4096) uint8_t buffer[MAX_PATTERN_BYTES + CACHE_LINE + BLOCK + OVERREAD];
  const struct plan *plan;
  const atomic_bool *stopped;
  struct task *task;
  bool marked[WINDOW / 64];            // what a coarse search has found in this window
  uint32_t found[FOUND], spare[FOUND]; // start << PATTERN_BITS | pattern
  const uint8_t *last_mismatch[MAX_PATTERNS];
  struct range last_hole;
};

// Fills the hash tables of a new plan.
void index_keys(struct plan *plan);

// Reports the matches and holes of these pieces, in order. Matches start at or below `last`.
void scan_pieces(struct worker *worker, const struct piece *pieces, size_t count, uint64_t last);

// Reports the matches that begin in the first `starts` bytes and end within `length`.
void scan_bytes(struct worker *worker, const uint8_t *data, size_t length, size_t starts, uint64_t address);

// Both wait while the task's output is full.
void report_matches(struct task *task, const uint64_t *addresses, const uint32_t *patterns, size_t count);
void report_hole(struct task *task, uint64_t address, uint64_t length);

static inline uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline bool is_stopped(const struct worker *worker) {
  return atomic_load_explicit(worker->stopped, memory_order_relaxed);
}
