// Marks breadth first from the roots, and sorts the blocks into groups on the way. The groups form a tree, in which a
// list or a tree of blocks folds onto itself, so that TypeScript can name millions of blocks by naming a few groups.
#include "heap.h"

enum { TIERS = 3, EXACT_KEYS = 1 << 15, KEY_SLOTS = 1 << 19, FOLD_DEPTH = 8, STRIDE = 8 };

struct key {
  uint32_t kind, shape, parent, slot;
};
struct entry {
  struct key key;
  uint32_t group; // plus one
};

struct marker {
  struct heap *heap;
  const struct area *area;
  struct entry *entries;
  uint32_t *queue, head, tail, keys;
  uint64_t *level; // for sorting
};

static inline struct entry *entry_of(struct marker *m, struct key key) {
  uint64_t hash = (((uint64_t)key.parent << 32 | key.slot) * 0x9e3779b97f4a7c15ull ^ (key.shape * 8 + key.kind)) *
                  0xff51afd7ed558ccdull >> 40;
  for (;; hash++) {
    struct entry *entry = m->entries + hash % KEY_SLOTS;
    if (!entry->group || !memcmp(&entry->key, &key, sizeof key)) return entry;
  }
}

// A key's slot is twice the slot or holder, plus one for an interior pointer.
static uint32_t group_for(struct marker *m, struct key key, uint32_t block, uint32_t hit) {
  struct entry *entry = entry_of(m, key);
  if (entry->group) return entry->group - 1;
  struct heap *heap = m->heap;
  const struct group *groups = heap->groups.items;
  // When there are too many ways, only the root is kept, and in the end not even that.
  if (key.kind == FROM_BLOCK && m->keys >= EXACT_KEYS) {
    uint32_t root = key.parent;
    while (groups[root].parent != NONE) root = groups[root].parent;
    return group_for(m, (struct key){FROM_AFAR, key.shape, root, 0}, block, hit);
  }
  if (m->keys >= 2 * EXACT_KEYS && (key.parent != NONE || key.slot))
    return group_for(m, (struct key){key.kind >= UNJUDGED ? key.kind : FROM_AFAR, key.shape, NONE, 0}, block, hit);
  uint32_t found = NONE;
  for (uint32_t at = key.parent, depth = 0; key.kind == FROM_BLOCK && at != NONE && depth < FOLD_DEPTH; depth++) {
    const struct group *above = groups + at;
    if (above->kind == FROM_BLOCK && above->shape == key.shape && above->slot * 2 + above->is_interior == key.slot &&
        groups[above->parent].shape == groups[key.parent].shape)
      found = at;
    at = above->parent;
  }
  if (found == NONE) {
    PUSH(heap, heap->groups, struct group, key.kind, key.shape, key.parent, key.slot / 2, key.slot % 2, 0, 0, block, hit);
    if (halted(heap)) return NONE;
    found = heap->groups.count - 1;
  } else PUSH(heap, heap->folds, struct fold, key.parent, key.slot / 2, found);
  m->keys++;
  *entry = (struct entry){key, found + 1};
  return found;
}

static inline void enrol(struct marker *m, uint32_t block, struct key key, uint32_t hit) {
  struct heap *heap = m->heap;
  key.shape = heap->nodes[block].label;
  uint32_t known = entry_of(m, key)->group, number = known ? known - 1 : group_for(m, key, block, hit);
  if (number == NONE) return;
  struct group *group = ITEMS(struct group, heap->groups) + (heap->nodes[block].label = number);
  if ((heap->states[block] & STATE) != USED) return;
  uint64_t size = ITEMS(struct shape, heap->shapes)[key.shape].size;
  group->count++;
  group->bytes += size ? size : usable_size(heap_area_of(heap, block), block);
}

static inline void reach(struct marker *m, uint32_t block, uint32_t from, struct key key, uint32_t hit) {
  struct heap *heap = m->heap;
  heap->states[block] |= REACHED;
  // A block's own parts tend to lie beside it, where it costs nothing to see that they hold no pointer.
  bool is_near = heap->names_holders || block - from + STRIDE < 2 * STRIDE;
  if (!is_near || heap->nodes[block].first_edge != heap->nodes[block + 1].first_edge) m->queue[m->tail++] = block;
  if (!heap->names_holders) return;
  heap->nodes[block].link = from;
  enrol(m, block, key, hit);
}

static inline void visit(struct marker *m, uint32_t block, bool takes_weak) {
  struct heap *heap = m->heap;
  for (uint32_t i = heap->nodes[block].first_edge; i < heap->nodes[block + 1].first_edge && !halted(heap); i++) {
    uint32_t edge = heap->edges[i];
    if (heap->states[edge & TARGET] != USED) continue;
    struct key key = {FROM_BLOCK, 0, heap->nodes[block].label, heap->slots[i] * 2 + !!(edge & INTERIOR)};
    if (edge & WEAK && !takes_weak) heap->states[block] |= HAS_WEAK;
    else reach(m, edge & TARGET, block, key, NONE);
  }
}

// A wide level is visited in the order of memory.
static void sort_level(struct marker *m) {
  uint32_t words = m->heap->count / 64 + 1, at = m->head;
  if (m->tail - m->head < words / 8) return;
  for (uint32_t i = m->head; i < m->tail; i++) m->level[m->queue[i] / 64] |= 1ull << m->queue[i] % 64;
  for (uint32_t i = 0; i < words; i++)
    for (; m->level[i]; m->level[i] &= m->level[i] - 1) m->queue[at++] = 64 * i + __builtin_ctzll(m->level[i]);
}

// Nearly every step misses the cache, so each of its three reads is started some steps ahead.
static void drain(struct marker *m, bool takes_weak) {
  const struct heap *heap = m->heap;
  for (uint32_t level_end = m->head; m->head < m->tail && !halted(heap); m->head++) {
    if (m->head == level_end) {
      // What has been visited is not needed again, so the queue takes only the room of two levels.
      memmove(m->queue, m->queue + m->head, (m->tail - m->head) * sizeof *m->queue);
      level_end = m->tail -= m->head;
      m->head = 0;
      sort_level(m);
    }
    const uint32_t *next = m->queue + m->head;
    if (m->tail - m->head > 3 * STRIDE) {
      __builtin_prefetch(heap->nodes + next[3 * STRIDE]);
      __builtin_prefetch(heap->nodes + next[3 * STRIDE] + 1);
      __builtin_prefetch(heap->edges + heap->nodes[next[2 * STRIDE]].first_edge);
      __builtin_prefetch(heap->slots + heap->nodes[next[2 * STRIDE]].first_edge);
      const struct node *node = heap->nodes + next[STRIDE];
      for (uint32_t i = node->first_edge; i < node[1].first_edge && i < node->first_edge + STRIDE; i++) {
        __builtin_prefetch(heap->states + (heap->edges[i] & TARGET));
        if (heap->names_holders) __builtin_prefetch(heap->nodes + (heap->edges[i] & TARGET));
      }
    }
    visit(m, *next, takes_weak);
  }
}

// A block that a root holds links to its hit, with TO_HEADER set to say so.
static void seed(struct marker *m, uint32_t tier, bool takes_weak) {
  struct heap *heap = m->heap;
  for (uint32_t i = 0; i < heap->hits.count && !halted(heap); i++) {
    struct hit hit = ITEMS(struct hit, heap->hits)[i];
    if (hit.tier != tier || (hit.edge & WEAK && !takes_weak) || heap->states[hit.edge & TARGET] != USED) continue;
    uint32_t holder = i < heap->holders.count ? ITEMS(uint32_t, heap->holders)[i] : 0;
    reach(m, hit.edge & TARGET, i | TO_HEADER, (struct key){FROM_ROOT, 0, NONE, holder * 2 + !!(hit.edge & INTERIOR)}, i);
  }
}

// A leak is direct unless another leads to it. Of a ring, the first block is direct.
static void sort_leaks(struct marker *m) {
  struct heap *heap = m->heap;
  for (uint32_t first = 0; first < heap->count && !halted(heap); first++) {
    if (heap->states[first] != USED) continue;
    heap->states[first] = DIRECT_LEAK;
    heap->nodes[first].link = NONE;
    m->head = m->tail = 0;
    for (m->queue[m->tail++] = first; m->head < m->tail && !halted(heap);) {
      uint32_t block = m->queue[m->head++];
      for (uint32_t i = heap->nodes[block].first_edge; i < heap->nodes[block + 1].first_edge; i++) {
        uint32_t target = heap->edges[i] & TARGET, state = heap->states[target];
        if (heap->edges[i] & WEAK || target == first || (state != USED && state != DIRECT_LEAK)) continue;
        if (state == USED) m->queue[m->tail++] = target;
        heap->states[target] = INDIRECT_LEAK;
        heap->nodes[target].link = block;
      }
    }
  }
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    uint8_t state = heap->states[block];
    if (state == DIRECT_LEAK) enrol(m, block, (struct key){LEAKED, 0, NONE, 0}, NONE);
    if (state == INDIRECT_LEAK) enrol(m, block, (struct key){LEAKED_INDIRECTLY, 0, NONE, 0}, heap->nodes[block].link);
  }
}

void heap_mark(struct heap *heap) {
  struct marker m = {.heap = heap, .area = heap->areas.items};
  m.entries = heap_zeroed(heap, KEY_SLOTS, sizeof *m.entries);
  m.queue = heap_zeroed(heap, heap->count, sizeof *m.queue);
  m.level = heap_zeroed(heap, heap->count / 64, sizeof *m.level);
  for (uint32_t tier = 0; tier < TIERS && heap->names_holders; tier++) seed(&m, tier, false), drain(&m, false);
  for (uint32_t block = 0; block < heap->count && heap->names_holders && !halted(heap); block++)
    if (heap->states[block] & HAS_WEAK) visit(&m, block, true);
  for (uint32_t tier = 0; tier < TIERS; tier++) seed(&m, tier, true), drain(&m, true);
  // Where the allocator's own state is in doubt, anything may be in use, and so may what it points to.
  for (uint64_t i = 0; i < heap->unsettled.count; i++)
    ITEMS(struct area, heap->areas)[ITEMS(uint64_t, heap->unsettled)[i]].is_unsettled = true;
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    if (block - m.area->first >= m.area->count) m.area++;
    if (heap->states[block] == UNKNOWN || (heap->states[block] == USED && m.area->is_unsettled))
      reach(&m, block, NONE, (struct key){UNJUDGED, 0, NONE, 0}, NONE);
  }
  drain(&m, true);
  sort_leaks(&m);
  free(m.entries);
  free(m.queue);
  free(m.level);
}

// Makes the stale edges weak, and interior so that no type is carried along them. Returns how many of them had been followed.
static uint64_t weaken_stale(struct heap *heap) {
  bool(*is_stale)[ANY_INTERIOR + 1] = heap_zeroed(heap, heap->groups.count, sizeof *is_stale);
  uint64_t count = 0;
  for (uint64_t i = 0; i < heap->stale.count && is_stale; i++) {
    struct stale stale = ITEMS(struct stale, heap->stale)[i];
    is_stale[stale.group][stale.slot] = true;
  }
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    if (!(heap->states[block] & REACHED)) continue;
    const bool *slots = is_stale[heap->nodes[block].label];
    uint32_t end = heap->nodes[block + 1].first_edge, spare = slots[SPARE_CAPACITY] ? heap->spare_edges[block] : 0;
    for (uint32_t i = heap->nodes[block].first_edge; i < end; i++) {
      uint32_t edge = heap->edges[i];
      bool is_any_interior = heap->slots[i] == ANY_SLOT && edge & INTERIOR;
      bool is_left_over = slots[heap->slots[i]] || (is_any_interior && slots[ANY_INTERIOR]) || i >= end - spare;
      if (!is_left_over || (edge & WEAK && edge & INTERIOR)) continue;
      heap->edges[i] |= WEAK | INTERIOR;
      count += heap->states[edge & TARGET] & REACHED && heap->nodes[edge & TARGET].link == block;
    }
  }
  free(is_stale);
  return count;
}

// The same blocks are reached, but by other ways. Leaves as the answer whether there was anything to do.
void heap_mark_if(struct heap *heap, bool has_changed) {
  heap->answer.count = 0;
  PUSH(heap, heap->answer, uint64_t, has_changed);
  if (!has_changed || halted(heap)) return;
  for (uint32_t block = 0; block < heap->count; block++) {
    if (heap->states[block] & (REACHED | DIRECT_LEAK | INDIRECT_LEAK))
      heap->nodes[block].label = ITEMS(struct group, heap->groups)[heap->nodes[block].label].shape;
    heap->states[block] &= STATE;
  }
  heap->groups.count = heap->folds.count = 0;
  heap_mark(heap);
}

void heap_mark_again(struct heap *heap) { heap_mark_if(heap, weaken_stale(heap) > 0); }

// Leaves as the answer how many blocks in use point to this one, and then the first `most` of them, each with its slot.
EXPORT void pw_heap_referrers(struct heap *heap, uint32_t target, uint32_t most) {
  heap->answer.count = 0;
  PUSH(heap, heap->answer, uint64_t, 0);
  for (uint32_t block = 0; block < heap->count && !halted(heap); block++) {
    for (uint32_t i = heap->nodes[block].first_edge; i < heap->nodes[block + 1].first_edge; i++) {
      if ((heap->edges[i] & TARGET) != target || (heap->states[block] & STATE) != USED) continue;
      if (ITEMS(uint64_t, heap->answer)[0]++ < most) {
        PUSH(heap, heap->answer, uint64_t, block);
        PUSH(heap, heap->answer, uint64_t, heap->slots[i]);
      }
      break;
    }
  }
}

// Leaves as the answer the hit at which a reached block's chain starts, or NONE, and its length; then the last `most`
// runs of it, backwards: each a block, the group of the block that it holds, and how many like it there are in a row.
EXPORT void pw_heap_chain(struct heap *heap, uint32_t block, uint32_t most) {
  heap->answer.count = 0;
  PUSH(heap, heap->answer, uint64_t, NONE);
  PUSH(heap, heap->answer, uint64_t, 0);
  uint32_t from, group = NONE;
  for (; !halted(heap) && (from = heap->nodes[block].link) < TO_HEADER; block = from) {
    ITEMS(uint64_t, heap->answer)[1]++;
    if (heap->nodes[block].label == group) ITEMS(uint64_t, heap->answer)[heap->answer.count - 1]++;
    else if (heap->answer.count < 2 + 3 * most) {
      PUSH(heap, heap->answer, uint64_t, from);
      PUSH(heap, heap->answer, uint64_t, group = heap->nodes[block].label);
      PUSH(heap, heap->answer, uint64_t, 1);
    } else group = NONE;
  }
  if (!halted(heap) && heap->nodes[block].link != NONE) ITEMS(uint64_t, heap->answer)[0] = heap->nodes[block].link & TARGET;
}
