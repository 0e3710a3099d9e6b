// Finds patterns in bytes. A cheap test on each pattern's rarest bytes proposes starts, and a full
// comparison confirms them. The rare bytes lie at any offset, so matches are gathered, sorted and then reported.
#include "scan.h"

#include <string.h>

struct window {
  struct worker *worker;
  const uint8_t *data;
  size_t length, starts;
  uint64_t address;
  size_t count; // of matches; above FOUND, some were lost
};

static inline uint64_t load(const uint8_t *at) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
  return word;
}

static inline uint8_t value_at(const uint64_t *words, size_t i) { return ((const uint8_t *)words)[i / 8 * 16 + i % 8]; }
static inline uint8_t mask_at(const uint64_t *words, size_t i) { return value_at(words + 1, i); }

static inline bool fits(const uint64_t *words, size_t length, const uint8_t *at, const uint8_t **last_mismatch) {
  if (length <= 8) return (load(at) & words[1]) == words[0];
  // In repetitive data the byte that spoiled the last try spoils this one too, which avoids quadratic time.
  size_t i = (uintptr_t)*last_mismatch - (uintptr_t)at;
  if (i < length && (at[i] & mask_at(words, i)) != value_at(words, i)) return false;
  for (i = 0; i < length; i += 8, words += 2) {
    uint64_t difference = (load(at + i) & words[1]) ^ words[0];
    if (!difference) continue;
    *last_mismatch = at + i + __builtin_ctzll(difference) / 8;
    return false;
  }
  return true;
}

static inline bool in_set(const uint64_t *sets, size_t i, uint8_t byte) { return sets[4 * i + byte / 64] >> byte % 64 & 1; }

static inline bool fits_sets(const uint64_t *sets, const uint64_t *words, size_t length, const uint8_t *at,
                             const uint8_t **last_mismatch) {
  size_t i = (uintptr_t)*last_mismatch - (uintptr_t)at;
  if (i < length && !in_set(sets, i, at[i])) return false;
  if (!fits(words, length, at, last_mismatch)) return false;
  // Backwards, so that a byte which ends a run of the same set spoils as many later tries as it can.
  for (i = length; i--;) {
    if (in_set(sets, i, at[i])) continue;
    *last_mismatch = at + i;
    return false;
  }
  return true;
}

static inline void mark(struct window *w, uint32_t index, size_t start) {
  if (w->count < FOUND) w->worker->found[w->count] = start << PATTERN_BITS | index;
  w->count++;
}

// Tries a pattern at up to 64 starts: bit k of `starts` stands for `base + k`, and base is a multiple of 64.
static inline void confirm_word(struct window *w, uint32_t index, size_t base, uint64_t starts) {
  struct worker *worker = w->worker;
  const struct plan *plan = worker->plan;
  if (base >= w->starts || worker->marked[base / 64] || w->count > FOUND) return;
  const struct pattern *pattern = &plan->patterns[index];
  const uint64_t *words = in_plan(plan, pattern->words_at);
  const uint8_t *data = w->data, **last_mismatch = &worker->last_mismatch[index];
  uint64_t address = w->address, misalignment = plan->alignment - 1;
  size_t length = pattern->length, end = least(w->starts, w->length + 1 - least(length, w->length + 1));
  for (; starts; starts &= starts - 1) {
    size_t start = base + __builtin_ctzll(starts);
    if (start >= end || (address + start) & misalignment) continue;
    if (pattern->sets_at ? !fits_sets(in_plan(plan, pattern->sets_at), words, length, data + start, last_mismatch)
                         : !fits(words, length, data + start, last_mismatch))
      continue;
    if (plan->coarse) {
      worker->marked[base / 64] = true;
      mark(w, 0, base);
      return;
    }
    mark(w, index, start);
  }
}

static inline void confirm(struct window *w, uint32_t index, size_t start) {
  confirm_word(w, index, start - start % 64, 1ull << start % 64);
}

static void confirm_buckets(struct window *w, const struct filter *filter, unsigned buckets, size_t position) {
  const struct pattern *patterns = w->worker->plan->patterns;
  for (; buckets; buckets &= buckets - 1)
    for (int32_t i = filter->first[__builtin_ctz(buckets)]; i >= 0; i = patterns[i].next)
      confirm(w, i, position - patterns[i].anchor);
}

// Two bytes of one pattern, and the data that they are laid over.
struct pair {
  const uint8_t *a, *b;
  uint8_t a_value, a_mask, b_value, b_mask;
};

static inline struct pair pair_of(const struct window *w, uint32_t index) {
  const struct pattern *p = &w->worker->plan->patterns[index];
  const uint64_t *words = in_plan(w->worker->plan, p->words_at);
  return (struct pair){w->data + p->anchor,       w->data + p->second,        value_at(words, p->anchor),
                       mask_at(words, p->anchor), value_at(words, p->second), mask_at(words, p->second)};
}

static inline uint8_t pair_fits(struct pair p, size_t i) {
  return ((p.a[i] & p.a_mask) == p.a_value) & ((p.b[i] & p.b_mask) == p.b_value);
}

static void pair_portable(struct window *w, uint32_t index, size_t starts) {
  struct pair p = pair_of(w, index);
  for (size_t at = 0; at < starts; at += 128) {
    uint8_t any = 0;
    for (size_t i = 0; i < 128; i++) any |= pair_fits(p, at + i); // compilers vectorize this
    if (!any) continue;
    for (size_t i = at; i < at + 128; i++)
      if (pair_fits(p, i)) confirm(w, index, i);
  }
}

static void filter_portable(struct window *w, const struct filter *filter, size_t end) {
  // Shift-or: byte k of `state` holds the buckets that do not fit the last k + 1 bytes of data.
  uint32_t low[16] = {0}, high[16] = {0}, misfits[256], state = UINT32_MAX;
  for (int k = 0; k < PROBES; k++)
    for (int n = 0; n < 16; n++) {
      low[n] |= (uint32_t)filter->low[k][n] << 8 * k;
      high[n] |= (uint32_t)filter->high[k][n] << 8 * k;
    }
  for (int h = 0; h < 16; h++)
    for (int l = 0; l < 16; l++) misfits[h * 16 + l] = ~(high[h] & low[l]);
  const uint8_t *data = w->data;
  for (size_t i = filter->least_anchor; i < end + PROBES - 1; i++) {
    state = state << 8 | misfits[data[i]];
    if (__builtin_expect(state < 0xff000000, 0)) confirm_buckets(w, filter, ~state >> 24, i - (PROBES - 1));
  }
}

// The sizes of a table: one that stays in the L1 cache, and one for the L2. scan-keys.ts has them too.
enum { SMALL_TABLE = 15, LARGE_TABLE = 18 };

static inline size_t first_hash(uint64_t key, unsigned bits) { return key * 0x9e3779b97f4a7c15 >> (64 - bits); }
static inline size_t second_hash(uint64_t key, unsigned bits) { return key * 0xc2b2ae3d27d4eb4f >> (64 - bits - 3); }

void index_keys(struct plan *plan) {
  const struct table *tables = in_plan(plan, plan->tables_at);
  for (const struct table *t = tables; t < tables + plan->table_count; t++) {
    struct table_key *keys = in_plan(plan, t->keys_at);
    uint8_t *flags = in_plan(plan, t->flags_at), *bits = in_plan(plan, t->bits_at);
    uint32_t *heads = in_plan(plan, t->heads_at);
    for (uint32_t i = t->key_count; i--;) {
      size_t first = first_hash(keys[i].value, t->bits), second = second_hash(keys[i].value, t->bits);
      flags[first] = 1;
      bits[second / 8] |= 1 << second % 8;
      keys[i].next = heads[first / 4];
      heads[first / 4] = i + 1;
    }
  }
}

// Two tests thin out a batch of places without a branch, so their cost hardly depends on how many pass.
__attribute__((always_inline)) static inline void table_loop(struct window *w, const struct table *t, size_t stride,
                                                             unsigned size) {
  enum { BATCH = 1024, UNROLLED = 8 };
  const struct plan *plan = w->worker->plan;
  const struct table_key *keys = in_plan(plan, t->keys_at);
  const uint8_t *flags = in_plan(plan, t->flags_at), *bits = in_plan(plan, t->bits_at), *data = w->data;
  const uint32_t *heads = in_plan(plan, t->heads_at);
  const uint64_t mask = t->mask;
  size_t end = least(w->starts + t->greatest_anchor, w->length);
  uint32_t places[BATCH];
  for (size_t at = 0; at < end;) {
    size_t count = 0, kept = 0;
    for (size_t stop = least(end, at + BATCH * stride); at < stop; at += UNROLLED * stride) {
      for (size_t i = 0; i < UNROLLED * stride; i += stride) {
        places[count] = at + i;
        count += flags[first_hash(load(data + at + i) & mask, size)];
      }
    }
    for (size_t i = 0; i < count; i++) {
      uint32_t place = places[i];
      size_t second = second_hash(load(data + place) & mask, size);
      places[kept] = place;
      kept += bits[second / 8] >> second % 8 & 1;
    }
    for (size_t i = 0; i < kept; i++) {
      uint64_t value = load(data + places[i]) & mask;
      for (uint32_t k = heads[first_hash(value, size) / 4]; k; k = keys[k - 1].next)
        if (keys[k - 1].value == value) confirm(w, keys[k - 1].pattern, (size_t)places[i] - keys[k - 1].anchor);
    }
  }
}

// Constant shifts and strides keep the loop short.
static void look_up(struct window *w, const struct table *t) {
  bool small = t->bits == SMALL_TABLE;
  switch (t->stride) {
  case 4: small ? table_loop(w, t, 4, SMALL_TABLE) : table_loop(w, t, 4, LARGE_TABLE); break;
  case 2: small ? table_loop(w, t, 2, SMALL_TABLE) : table_loop(w, t, 2, LARGE_TABLE); break;
  default: small ? table_loop(w, t, 1, SMALL_TABLE) : table_loop(w, t, 1, LARGE_TABLE);
  }
}

// Compilers vectorize the test of a run of aligned values. One that passes is then gone through value by value.
#define INTERVAL_LOOP(type)                                                            \
  for (size_t at = start; at < end; at += RUN) {                                       \
    type any = 0, value;                                                               \
    for (size_t i = 0; i < RUN; i += sizeof(type)) {                                   \
      memcpy(&value, data + at + i, sizeof value);                                     \
      any |= (type)(value - (type)first) <= (type)span;                                \
    }                                                                                  \
    if (!any) continue;                                                                \
    for (size_t i = at + (-(at - start) & (step - 1)); i < least(at + RUN, end); i += step) { \
      memcpy(&value, data + i, sizeof value);                                          \
      if ((type)(value - (type)first) <= (type)span) mark(w, index, i);                \
    }                                                                                  \
  }

// Marks the values that lie `step` apart from `start`.
__attribute__((always_inline)) static inline void interval_loop(struct window *w, uint32_t index, size_t start,
                                                                size_t end, size_t step) {
  enum { RUN = 128 };
  const struct pattern *pattern = &w->worker->plan->patterns[index];
  const uint64_t *words = in_plan(w->worker->plan, pattern->words_at), first = words[0], span = words[1];
  const uint8_t *data = w->data;
  switch (pattern->length) {
  case 1: INTERVAL_LOOP(uint8_t) break;
  case 2: INTERVAL_LOOP(uint16_t) break;
  case 4: INTERVAL_LOOP(uint32_t) break;
  default: INTERVAL_LOOP(uint64_t)
  }
}

static void interval_portable(struct window *w, uint32_t index, size_t start, size_t end, size_t step) {
  interval_loop(w, index, start, end, step);
}

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2")))
#define LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define BITS(vector) (uint64_t)(uint32_t)_mm256_movemask_epi8(vector)

EXPORT int pw_scan_has_avx2(void) { return __builtin_cpu_supports("avx2") != 0; }

AVX2 __attribute__((always_inline)) static inline void pair_loop(struct window *w, uint32_t index, size_t starts,
                                                                 struct pair p) {
  __m256i a_value = _mm256_set1_epi8(p.a_value), a_mask = _mm256_set1_epi8(p.a_mask);
  __m256i b_value = _mm256_set1_epi8(p.b_value), b_mask = _mm256_set1_epi8(p.b_mask);
  for (size_t at = 0; at < starts; at += 128) {
    __m256i hits[4];
    for (int k = 0; k < 4; k++)
      hits[k] = _mm256_cmpeq_epi8(LOAD(p.a + at + 32 * k) & a_mask, a_value) &
                _mm256_cmpeq_epi8(LOAD(p.b + at + 32 * k) & b_mask, b_value);
    if (__builtin_expect(!_mm256_movemask_epi8(hits[0] | hits[1] | hits[2] | hits[3]), 1)) continue;
    confirm_word(w, index, at, BITS(hits[0]) | BITS(hits[1]) << 32);
    confirm_word(w, index, at + 64, BITS(hits[2]) | BITS(hits[3]) << 32);
  }
}

AVX2 static void pair_avx2(struct window *w, uint32_t index, size_t starts) {
  struct pair p = pair_of(w, index);
  // With constant masks the compiler drops a third of the loop.
  struct pair exact = {p.a, p.b, p.a_value, 0xff, p.b_value, 0xff};
  if ((p.a_mask & p.b_mask) == 0xff) pair_loop(w, index, starts, exact);
  else pair_loop(w, index, starts, p);
}

AVX2 static void interval_avx2(struct window *w, uint32_t index, size_t start, size_t end, size_t step) {
  interval_loop(w, index, start, end, step);
}

// Where many of 32 places pass, each pattern is tried at all of them in one call.
AVX2 static void confirm_places(struct window *w, const struct filter *filter, __m256i hits, uint32_t bits, size_t at) {
  const struct pattern *patterns = w->worker->plan->patterns;
  for (int bucket = BUCKETS; bucket--; hits = _mm256_add_epi8(hits, hits)) {
    uint64_t places = BITS(hits) & bits;
    for (int32_t i = places ? filter->first[bucket] : -1; i >= 0; i = patterns[i].next) {
      size_t start = at - patterns[i].anchor, shift = start % 64;
      confirm_word(w, i, start - shift, places << shift);
      if (shift > 32) confirm_word(w, i, start - shift + 64, places >> (64 - shift));
    }
  }
}

AVX2 static void filter_avx2(struct window *w, const struct filter *filter, size_t end) {
  __m256i low[PROBES], high[PROBES], nibble = _mm256_set1_epi8(15);
  for (int k = 0; k < PROBES; k++) {
    low[k] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)filter->low[k]));
    high[k] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)filter->high[k]));
  }
  const uint8_t *data = w->data;
  for (size_t at = filter->least_anchor; at < end; at += 32) {
    __m256i hits = _mm256_set1_epi8(-1);
    for (int k = 0; k < PROBES; k++) {
      __m256i bytes = LOAD(data + at + k);
      hits &= _mm256_shuffle_epi8(low[k], bytes & nibble) &
              _mm256_shuffle_epi8(high[k], _mm256_srli_epi16(bytes, 4) & nibble);
    }
    uint32_t bits = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(hits, _mm256_setzero_si256()));
    if (__builtin_expect(!bits, 1)) continue;
    if (!w->worker->plan->matches_zeroes) {
      // Nibbles that come from different bytes can let zeroes pass.
      __m256i any = LOAD(data + at);
      for (int k = 1; k < PROBES; k++) any |= LOAD(data + at + k);
      bits &= ~BITS(_mm256_cmpeq_epi8(any, _mm256_setzero_si256()));
    }
    if (__builtin_popcount(bits) > 2) {
      confirm_places(w, filter, hits, bits, at);
      continue;
    }
    uint8_t buckets[32];
    _mm256_storeu_si256((__m256i *)buckets, hits);
    for (; bits; bits &= bits - 1) confirm_buckets(w, filter, buckets[__builtin_ctz(bits)], at + __builtin_ctz(bits));
  }
}
#else
EXPORT int pw_scan_has_avx2(void) { return 0; }
#define pair_avx2 pair_portable
#define filter_avx2 filter_portable
#define interval_avx2 interval_portable
#endif

static void mark_interval(struct window *w, uint32_t index) {
  const struct plan *plan = w->worker->plan;
  size_t width = plan->patterns[index].length, step = plan->alignment > width ? plan->alignment : width;
  if (width > w->length) return;
  size_t end = least(w->starts, w->length - width + 1), first = -w->address & (plan->alignment - 1);
  // Values that overlap take a pass for each offset.
  for (size_t offset = 0; offset < step; offset += plan->alignment)
    (plan->avx2 ? interval_avx2 : interval_portable)(w, index, first + offset, end, step);
}

static bool all_zero(const uint8_t *data, size_t length) {
  size_t at = 0;
  for (; at + 256 <= length; at += 256) {
    uint64_t any = 0;
    for (size_t i = 0; i < 256; i += 8) any |= load(data + at + i);
    if (any) return false;
  }
  while (at < length && !data[at]) at++;
  return at == length;
}

static void mark_matches(struct window *w) {
  const struct plan *plan = w->worker->plan;
  if (plan->intervals) {
    for (uint32_t i = 0; i < plan->pattern_count; i++) mark_interval(w, i);
  } else if (plan->alignment >= 64 * plan->pattern_count) {
    for (uint64_t start = -w->address & (plan->alignment - 1); start < w->starts; start += plan->alignment)
      for (uint32_t i = 0; i < plan->pattern_count; i++) confirm(w, i, start);
  } else if (plan->filter_count || plan->table_count) {
    if (!plan->matches_zeroes && all_zero(w->data, least(w->starts + plan->longest - 1, w->length))) return;
    const struct table *tables = in_plan(plan, plan->tables_at);
    const struct filter *filters = in_plan(plan, plan->filters_at);
    for (const struct table *t = tables; t < tables + plan->table_count && !is_stopped(w->worker); t++) look_up(w, t);
    for (const struct filter *f = filters; f < filters + plan->filter_count && !is_stopped(w->worker); f++)
      (plan->avx2 ? filter_avx2 : filter_portable)(w, f, least(w->starts + f->greatest_anchor, w->length));
  } else {
    for (uint32_t i = 0; i < plan->pattern_count; i++) {
      if (plan->patterns[i].length > w->length) continue;
      (plan->avx2 ? pair_avx2 : pair_portable)(w, i, least(w->starts, w->length - plan->patterns[i].length + 1));
    }
  }
}

static void sort_marks(uint32_t *marks, uint32_t *spare, size_t count) {
  enum { FEW = 32, DIGIT = 7 };
  _Static_assert(WINDOW << PATTERN_BITS == 1 << 4 * DIGIT && MAX_PATTERNS <= 1 << PATTERN_BITS, "four digits");
  size_t sorted = 1;
  while (sorted < count && marks[sorted - 1] < marks[sorted]) sorted++;
  if (sorted >= count) return;
  if (count <= FEW) {
    for (; sorted < count; sorted++) {
      uint32_t moved = marks[sorted];
      size_t i = sorted;
      for (; i && marks[i - 1] > moved; i--) marks[i] = marks[i - 1];
      marks[i] = moved;
    }
    return;
  }
  for (unsigned shift = 0; shift < 4 * DIGIT; shift += DIGIT) {
    uint32_t next[(1 << DIGIT) + 1] = {0}, *from = marks;
    for (size_t i = 0; i < count; i++) next[(from[i] >> shift) % (1 << DIGIT) + 1]++;
    for (size_t i = 1; i < 1 << DIGIT; i++) next[i] += next[i - 1];
    for (size_t i = 0; i < count; i++) spare[next[(from[i] >> shift) % (1 << DIGIT)]++] = from[i];
    marks = spare;
    spare = from;
  }
}

static void report_marks(const struct window *w) {
  enum { CHUNK = 512 };
  struct worker *worker = w->worker;
  uint64_t addresses[CHUNK];
  uint32_t patterns[CHUNK];
  sort_marks(worker->found, worker->spare, w->count);
  for (size_t done = 0; done < w->count; done += CHUNK) {
    size_t count = least(CHUNK, w->count - done);
    for (size_t i = 0; i < count; i++) {
      addresses[i] = w->address + (worker->found[done + i] >> PATTERN_BITS);
      patterns[i] = worker->found[done + i] % (1 << PATTERN_BITS);
    }
    report_matches(worker->task, addresses, patterns, count);
  }
  if (worker->plan->coarse) memset(worker->marked, 0, sizeof worker->marked);
}

void scan_bytes(struct worker *worker, const uint8_t *data, size_t length, size_t starts, uint64_t address) {
  _Static_assert((int)MAX_PATTERNS <= FOUND, "a window of one start must fit");
  for (size_t at = 0, size = WINDOW; at < starts && !is_stopped(worker);) {
    struct window w = {worker, data + at, length - at, least(size, starts - at), address + at, 0};
    mark_matches(&w);
    if (w.count > FOUND) {
      size = (w.starts + 1) / 2;
      continue;
    }
    if (w.count) report_marks(&w);
    at += w.starts;
    if (w.count < FOUND / 4) size = least(2 * size, WINDOW);
  }
}
