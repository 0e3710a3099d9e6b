// Reads every block and root once, and keeps only their pointers and what each block looks like.
#include "heap.h"

enum { TASK_BYTES = 4 << 20, TASK_BLOCKS = 1 << 16, SHAPE_SLOTS = 2 * MAX_SHAPES, RECENT_SHAPES = 256 };
// A block with more pointers than this is taken for an array, whose slots are all alike.
enum { MOST_MEMBERS = 24 };
// Programs keep tags above these, unless the heap itself lies higher, as on arm64.
#define LEAST_ADDRESS_MASK ((1ull << 47) - 1)

static void take_in(struct heap *heap, uint64_t address) {
  while (address > heap->address_mask) heap->address_mask = heap->address_mask << 1 | 1;
}

void heap_plan_scan(struct heap *heap) {
  heap->nodes = heap_zeroed(heap, heap->count, sizeof *heap->nodes);
  heap->traits = heap_zeroed(heap, heap->count, sizeof *heap->traits);
  heap->shape_table = heap_zeroed(heap, SHAPE_SLOTS, sizeof *heap->shape_table);
  PUSH(heap, heap->shapes, struct shape, 0, DATA, 0); // for whatever no longer fits
  heap->address_mask = LEAST_ADDRESS_MASK;
  for (uint64_t i = 0; i < heap->constants.count; i++) take_in(heap, ITEMS(struct range, heap->constants)[i].address);
  for (uint64_t i = 0; i < heap->regions.count; i++) {
    struct range region = ITEMS(struct range, heap->regions)[i];
    uint64_t first = region.address >> ZONE_SHIFT, last = (region.address + region.length - 1) >> ZONE_SHIFT;
    for (uint64_t zone = first; zone <= last && zone - first < ZONES; zone++)
      heap->mapped_zones[zone % ZONES / 8] |= 1 << zone % 8;
  }
  for (uint64_t i = 0; i < heap->areas.count; i++) {
    const struct area *area = ITEMS(struct area, heap->areas) + i;
    take_in(heap, area->end - 1);
    for (uint32_t from = area->first, end = from + area->count, to; from < end; from = to) {
      to = least(end, from + TASK_BLOCKS);
      while (to - from > 1 && chunk_of(area, to) - chunk_of(area, from) > TASK_BYTES) to = from + (to - from) / 2;
      PUSH(heap, heap->tasks, struct scan_task, .area = area, .from = from, .to = to);
    }
  }
  for (uint64_t i = 0; i < heap->roots.count && heap->count; i++) {
    struct root root = ITEMS(struct root, heap->roots)[i];
    for (uint64_t at = root.start; at < root.end && !halted(heap); at += TASK_BYTES)
      PUSH(heap, heap->tasks, struct scan_task, .root = {at, least(root.end, at + TASK_BYTES), root.tier, root.flags});
  }
}

// A pointer holds a block from its first byte to just past its last, which takes in the next chunk's header.
static inline uint32_t edge_to(const struct heap *heap, const struct area **area, uint64_t word) {
  uint64_t address = word & heap->address_mask;
  uint32_t block = chunk_at(heap, area, address - HEADER);
  if (block == NONE) return NONE;
  const struct area *in = *area;
  if (!in->cells) {
    // No request fills its mapping, so a pointer to the end means the next one, such as a library.
    if (address >= in->end) return NONE;
    return block | (address == in->start + HEADER ? 0 : INTERIOR) | (address != word ? WEAK : 0);
  }
  bool is_start = address % HEADER == 0 && starts_chunk(in, address - HEADER);
  bool is_header = address % WORD == 0 && starts_chunk(in, address);
  return block | (is_start ? 0 : INTERIOR) | (is_header || address != word ? WEAK : 0);
}

static inline uint32_t exact_link(const struct heap *heap, const struct area **area, uint64_t address) {
  uint32_t block = address % HEADER ? NONE : chunk_at(heap, area, address);
  if (block == NONE) return NONE;
  if (starts_chunk(*area, address)) return block | TO_HEADER;
  return starts_chunk(*area, address - HEADER) ? block : NONE;
}

// From glibc 2.32 a singly linked list's pointers are mixed with their own address ("safe-linking").
static inline uint32_t link_of(const struct heap *heap, const struct area **area, uint64_t at, uint64_t word) {
  if (word == 0) return PLAIN_END;
  if (word == at >> 12) return MANGLED_END;
  uint32_t link = exact_link(heap, area, word ^ at >> 12);
  return link != NONE ? link : exact_link(heap, area, word);
}

static inline bool is_constant(const struct heap *heap, uint64_t word) {
  const struct range *ranges = heap->constants.items;
  if (word % WORD || !heap->constants.count || word < ranges->address || word > heap->address_mask) return false;
  for (uint64_t low = 0, high = heap->constants.count; low < high;) {
    uint64_t middle = (low + high) / 2;
    if (word < ranges[middle].address) high = middle;
    else if (word - ranges[middle].address >= ranges[middle].length) low = middle + 1;
    else return true;
  }
  return false;
}

static inline bool is_text(const uint8_t *bytes, uint64_t length) {
  const uint64_t ones = 0x0101010101010101;
  uint64_t i = 0, word;
  for (; i + WORD <= length; i += WORD) {
    memcpy(&word, bytes + i, WORD);
    if (i == 0 && (uint32_t)word & 0x80808080) return false;
    if ((word | (word + ones) | (word - 32 * ones)) & 128 * ones) break;
  }
  while (i < length && (bytes[i] - 32u < 95 || bytes[i] == '\n' || bytes[i] == '\t' || bytes[i] == '\r')) i++;
  // Six such bytes and two zeroes may be an address.
  return i == length || (i >= 4 && bytes[i] == 0 && !(i == 6 && bytes[7] == 0 && bytes[5] - 0x55u < 2));
}

// Nothing is mapped below this (vm.mmap_min_addr).
enum { LOWEST_ADDRESS = 1 << 16 };

// Programs use -1 beside null. Its tags aside, any other pointer lies near some mapping.
static inline bool is_no_pointer(const struct heap *heap, uint64_t word) {
  uint64_t address = word & heap->address_mask, zone = (address >> ZONE_SHIFT) % ZONES;
  return word + 1 > 1 && (address < LOWEST_ADDRESS || !(heap->mapped_zones[zone / 8] >> zone % 8 & 1));
}

struct recent {
  struct shape shape;
  uint32_t number;
};

static inline uint32_t shape_number(struct heap *heap, struct recent *recents, struct shape shape) {
  uint64_t hash = ((shape.size * 4 + shape.content) ^ shape.table << 13) * 0x9e3779b97f4a7c15ull >> 40;
  struct recent *recent = recents + hash % RECENT_SHAPES;
  if (recent->shape.size == shape.size && recent->shape.content == shape.content && recent->shape.table == shape.table)
    return recent->number;
  os_lock(heap->monitor);
  uint32_t *slot;
  while (*(slot = heap->shape_table + hash++ % SHAPE_SLOTS))
    if (!memcmp(ITEMS(struct shape, heap->shapes) + *slot, &shape, sizeof shape)) break;
  if (!*slot && heap->shapes.count < (shape.table ? MAX_SHAPES / 2 : MAX_SHAPES)) {
    PUSH(heap, heap->shapes, struct shape, shape.size, shape.content, shape.table);
    *slot = heap->shapes.count - 1;
  }
  uint32_t number = *slot;
  os_unlock(heap->monitor);
  if (!number && shape.table) number = shape_number(heap, recents, (struct shape){shape.size, shape.content, 0});
  *recent = (struct recent){shape, number};
  return number;
}

// Starts to fetch what will be needed if this word is a pointer.
enum { LOOKAHEAD = 512 };
static inline void expect(const struct area *area, uint64_t word) {
  uint64_t offset = word - HEADER - area->start;
  if (offset < area->end - area->start && area->cells) __builtin_prefetch(area->cells + offset / HEADER / CELL_UNITS);
}

static void note_missing(struct heap *heap, uint64_t address, uint64_t length) {
  if (atomic_fetch_add(&heap->missing_bytes, length) == 0) heap->first_missing = address;
}

// The two words before the one in hand, and their edges.
struct behind {
  uint64_t begin, end;
  uint32_t begin_edge, end_edge;
};
#define NOTHING_BEHIND ((struct behind){0, 0, NONE, NONE})

// A std::vector points to the start of its block, to the end of its items, and to the end of its capacity.
static inline void note_length(struct heap *heap, struct scan_task *task, struct behind *b, uint64_t word, uint32_t edge) {
  if (b->begin_edge == (edge & TARGET) && b->begin <= b->end && b->end <= word && b->begin < word)
    PUSH(heap, task->lengths, struct length, b->begin_edge, least((b->end - b->begin) / WORD, NONE - 1));
  *b = (struct behind){b->end, word, b->end_edge, edge};
}

static void scan_blocks(struct heap *heap, struct scan_task *task, struct window *window) {
  const struct area *own = task->area, *area = own;
  struct recent recents[RECENT_SHAPES] = {0};
  uint64_t stop = least(own->end, chunk_of(own, task->to) + WORD), counted = 0;
  for (uint32_t block = task->from; block < task->to; block++) {
    uint8_t state = heap->states[block];
    uint64_t chunk = chunk_of(own, block), start = chunk + (state == UNKNOWN ? 0 : HEADER);
    uint64_t end = least(own->end, chunk_of(own, block + 1) + WORD), first_edge = task->edges.count;
    heap->nodes[block].first_edge = first_edge;
    heap->nodes[block].link = NONE;
    if (state == TOP || state == OVERHEAD) continue;
    bool is_large_free = state == FREE && end - start > 4 * PAGE;
    uint64_t seen = see(heap, window, start, is_large_free ? HEADER : stop - start);
    if (seen < HEADER && window->kind == BYTES) heap_load(heap, window, start, stop - start), seen = window->length;
    bool is_known = seen >= HEADER && window->kind != MISSING;
    uint64_t first = is_known ? word_at(window, start) : 0, any_bits = 0;
    if (state == FREE) {
      heap->nodes[block].link = exact_link(heap, &area, first);
      heap->nodes[block].label = is_known ? exact_link(heap, &area, word_at(window, start + WORD)) : NONE;
      continue;
    }
    if (is_known) heap->nodes[block].link = link_of(heap, &area, start, first);
    bool has_text = first && (first >> 48 || edge_to(heap, &area, first) == NONE) &&
                    is_text(window->bytes + (start - window->address), least(least(seen, end - start), 32));
    uint32_t last = NONE, traits = 0;
    struct behind behind = NOTHING_BEHIND;
    for (uint64_t at = start; at < end;) {
      uint64_t length = least(see(heap, window, at, stop - at), end - at), to = at + length / WORD * WORD;
      if (window->kind == MISSING) note_missing(heap, at, length);
      for (; window->kind == BYTES && at < to; at += WORD) {
        uint64_t word = word_at(window, at);
        any_bits |= word;
        if (at + LOOKAHEAD - window->address < window->length - WORD && window->length > WORD)
          expect(area, word_at(window, at + LOOKAHEAD));
        uint32_t edge = edge_to(heap, &area, word);
        note_length(heap, task, &behind, word, edge);
        if (at - start < TRAIT_WORDS * WORD && edge == NONE) traits |= is_no_pointer(heap, word) << (at - start) / WORD;
        if (at == start && !(edge & (WEAK | INTERIOR))) traits |= STARTS_WITH_POINTER;
        if (edge == NONE || edge == last || (edge & TARGET) == block) continue;
        PUSH(heap, task->edges, uint32_t, last = edge);
        PUSH(heap, task->slots, uint8_t, least((at - start) / WORD, ANY_SLOT));
      }
      at = length < WORD ? at + WORD : to;
      if (task->edges.count - counted > TASK_BLOCKS) {
        if ((heap->edge_count += task->edges.count - counted) > heap->most_edges) heap_fail(heap, TOO_MANY);
        counted = task->edges.count;
      }
      if (halted(heap)) return;
    }
    uint64_t count = task->edges.count - first_edge;
    if (count > MOST_MEMBERS) memset(ITEMS(uint8_t, task->slots) + first_edge, ANY_SLOT, count);
    bool starts_with_pointer = count && ITEMS(uint8_t, task->slots)[first_edge] == 0;
    uint64_t content = has_text ? TEXT : count ? POINTERS : any_bits ? DATA : ZEROES_ONLY;
    uint64_t table = !starts_with_pointer && is_constant(heap, first) ? first : 0;
    // A first word that was never set still holds the link of a free list.
    if (heap->nodes[block].link != NONE) traits &= ~1u;
    // A mere number may spell four letters, or equal a low address.
    heap->traits[block] = traits | (has_text && first >> 40 ? STARTS_WITH_TEXT : 0) | (table >> 32 ? STARTS_WITH_POINTER : 0);
    heap->nodes[block].label = shape_number(heap, recents, (struct shape){usable_size(own, block), content, table});
  }
  if ((heap->edge_count += task->edges.count - counted) > heap->most_edges) heap_fail(heap, TOO_MANY);
}

static void scan_root(struct heap *heap, struct scan_task *task, struct window *window) {
  const struct area *area = heap->areas.items;
  struct root root = task->root;
  // Generated code holds addresses at any offset, so there a word may also straddle two reads.
  uint64_t step = root.flags & UNALIGNED_ROOT ? 1 : WORD;
  struct behind behind = NOTHING_BEHIND;
  for (uint64_t at = root.start; at < root.end && !halted(heap);) {
    heap_load(heap, window, at, root.end - at + WORD - step);
    uint64_t from = at, end = at + least(window->length, root.end - at + WORD - step);
    if (window->kind == MISSING && !(root.flags & OPTIONAL_ROOT) && at + WORD <= root.end) note_missing(heap, at, end - at);
    for (; window->kind == BYTES && at + WORD <= end; at += step) {
      uint64_t word = word_at(window, at);
      uint32_t edge = edge_to(heap, &area, word);
      note_length(heap, task, &behind, word, edge);
      if (edge != NONE) PUSH(heap, task->hits, struct hit, at, edge, root.tier);
      // Inside malloc, a block is known by its header.
      if (root.flags & HEADER_ROOT && (edge = exact_link(heap, &area, word)) != NONE && edge & TO_HEADER)
        PUSH(heap, task->hits, struct hit, at, (edge & TARGET) | WEAK | INTERIOR, root.tier);
    }
    if (at == from) at = (end + step - 1) / step * step;
  }
  // A hit takes four times the room of an edge.
  if ((heap->edge_count += 4 * task->hits.count) > heap->most_edges) heap_fail(heap, TOO_MANY);
}

void heap_scan(struct heap *heap, uint64_t number, void *window) {
  struct scan_task *task = ITEMS(struct scan_task, heap->tasks) + number;
  if (task->area) scan_blocks(heap, task, window);
  else scan_root(heap, task, window);
}

// As many as scan_blocks makes of this part of a block.
static uint32_t count_edges(const struct heap *heap, struct window *window, uint32_t block, uint64_t at, uint64_t end) {
  const struct area *area = heap->areas.items;
  uint32_t count = 0, last = NONE;
  while (at < end && !halted(heap)) {
    uint64_t length = least(see(heap, window, at, end - at + PAGE), end - at), to = at + length / WORD * WORD;
    for (; window->kind == BYTES && at < to; at += WORD) {
      uint32_t edge = edge_to(heap, &area, word_at(window, at));
      if (edge != NONE && edge != last && (edge & TARGET) != block) last = edge, count++;
    }
    at = length < WORD ? at + WORD : to;
  }
  return count;
}

static uint32_t edges_past(const struct heap *heap, struct window *window, uint32_t block, uint64_t words) {
  uint32_t first = heap->nodes[block].first_edge, end = heap->nodes[block + 1].first_edge, count = 0;
  if (heap->slots[end - 1] != ANY_SLOT) {
    for (uint32_t i = first; i < end; i++) count += heap->slots[i] >= words;
    return count;
  }
  const struct area *area = heap_area_of(heap, block);
  uint64_t start = chunk_of(area, block) + HEADER, items_end = start + words * WORD;
  if (!count_edges(heap, window, block, items_end, start + usable_size(area, block))) return 0;
  return end - first - least(end - first, count_edges(heap, window, block, start, items_end));
}

// Old copies of a vector may lie about, so the greatest length counts.
static void find_spare_edges(struct heap *heap) {
  uint32_t *spare = heap->spare_edges = heap_zeroed(heap, heap->count, sizeof *spare);
  struct window *window = heap_zeroed(heap, 0, sizeof *window);
  for (uint64_t i = 0; i < heap->tasks.count && !halted(heap); i++) {
    struct vector *lengths = &ITEMS(struct scan_task, heap->tasks)[i].lengths;
    for (uint64_t at = 0; at < lengths->count; at++) {
      struct length length = ITEMS(struct length, *lengths)[at];
      const struct node *node = heap->nodes + length.block;
      if (node->first_edge != node[1].first_edge && spare[length.block] <= length.words)
        spare[length.block] = length.words + 1;
    }
    heap_clear(lengths);
  }
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++)
    if (spare[block]) spare[block] = edges_past(heap, window, block, spare[block] - 1);
  free(window);
}

void heap_join(struct heap *heap) {
  struct scan_task *tasks = heap->tasks.items;
  uint64_t count = 0;
  for (uint64_t i = 0; i < heap->tasks.count; i++) count += tasks[i].edges.count;
  heap->edges = heap_zeroed(heap, count, sizeof *heap->edges);
  heap->slots = heap_zeroed(heap, count, 1);
  heap->nodes[heap->count].first_edge = count;
  count = 0;
  for (struct scan_task *task = tasks; task < tasks + heap->tasks.count && !halted(heap); task++) {
    for (uint32_t block = task->from; block < task->to; block++) heap->nodes[block].first_edge += count;
    if (task->edges.count) {
      memcpy(heap->edges + count, task->edges.items, task->edges.count * sizeof *heap->edges);
      memcpy(heap->slots + count, task->slots.items, task->edges.count);
    }
    count += task->edges.count;
    for (struct hit *hit = task->hits.items; hit < ITEMS(struct hit, task->hits) + task->hits.count; hit++)
      PUSH(heap, heap->hits, struct hit, hit->address, hit->edge, hit->tier);
    heap_clear(&task->edges), heap_clear(&task->slots), heap_clear(&task->hits);
  }
  find_spare_edges(heap);
}
